"""Improving a model with labels that the target gives. Nothing here leaves the site."""
