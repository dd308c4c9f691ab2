"""Pretrained models that turn pictures and text into rows, at the site that holds them."""
