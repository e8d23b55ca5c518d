VERSION_TEXT = "fake"
