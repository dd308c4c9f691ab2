"""What runs at the server: delimitation, S-CNN training and studies."""
