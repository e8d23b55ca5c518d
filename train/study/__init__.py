"""Comparing recipes under the papers' protocols."""
