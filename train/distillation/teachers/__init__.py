"""The models that can teach. Each takes its own crop of a scene."""
