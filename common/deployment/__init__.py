"""What real sites and their server share: kits, the board and the wire."""
