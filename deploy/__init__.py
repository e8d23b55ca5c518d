"""The command line, and what it takes to put a bundle on a device."""
