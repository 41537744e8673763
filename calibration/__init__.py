"""Fitting a model or a station to its own data. Needs no PyTorch."""
