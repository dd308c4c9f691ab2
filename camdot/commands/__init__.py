"""The subcommands of `camdot`. Each imports its heavy dependencies only when it runs."""
