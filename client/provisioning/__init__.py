"""What the custodian of a consortium does: making kits, and keeping them current."""
