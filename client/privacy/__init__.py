"""What may leave a site, and the one step through which it leaves."""
