"""The server's exchanges with the sites, and its queue of studies."""
