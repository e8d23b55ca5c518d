"""Static INT8 quantisation of a bundle."""
