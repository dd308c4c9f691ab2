"""Reading a site's data."""
