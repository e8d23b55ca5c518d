"""The targets of MEGC's four cues."""
