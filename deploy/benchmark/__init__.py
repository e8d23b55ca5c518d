"""Timing the detector on this machine."""
