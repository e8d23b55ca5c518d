"""TensorRT on pycuda. Neither library is imported until an engine is wanted."""
