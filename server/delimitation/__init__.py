"""Ranking the sources by mutual information, checking their labels, and selecting."""
