"""What stands behind `Camera`."""
