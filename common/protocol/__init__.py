"""The messages between the server and the sites, and the records in them."""
