"""`camdot experiment office-caltech`, and its data."""
