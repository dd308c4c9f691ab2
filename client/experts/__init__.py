"""Site experts: models that a table's source fits on all columns, and that vote at the target."""
