"""What is trained in one place and applied in another."""
