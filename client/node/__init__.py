"""A real site: its connection to the server, its requests and its records."""
