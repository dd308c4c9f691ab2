"""From columns to the shared space: profiles, matching, scaling and local PCA."""
