"""What the target gets: the model, its predictions and the report."""
