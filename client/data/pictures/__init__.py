"""The reader of pictures, which embeds them."""
