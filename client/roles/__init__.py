"""What a site does in a study, as a source and as the target."""
