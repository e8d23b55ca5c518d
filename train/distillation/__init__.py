"""Teaching the student from a far larger model."""
