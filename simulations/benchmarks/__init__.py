"""Time, memory and bytes: each feature beside a peer, in one run."""
