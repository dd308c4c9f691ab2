"""The long-lived server that real sites connect to."""
