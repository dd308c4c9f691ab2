"""What runs at a site: reading data, local PCA, policy, heads and results."""
