"""Inference on an NVIDIA GPU. Only `libraries` imports tensorrt and pycuda, and only when asked to."""
