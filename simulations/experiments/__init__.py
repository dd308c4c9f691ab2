"""`camdot experiment`: accuracy, beside other methods."""
