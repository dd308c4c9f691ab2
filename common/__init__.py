"""What sites and the server both need: messages, model definitions and errors."""
