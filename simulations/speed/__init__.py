"""`camdot experiment speed`: each feature beside a peer, in one run."""
