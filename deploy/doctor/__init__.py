"""`fas-edge doctor`."""
