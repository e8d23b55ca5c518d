"""Building TensorRT engines, and checking them."""
