"""The model file, and the runtimes that compute it."""
