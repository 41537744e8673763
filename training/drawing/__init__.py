"""Drawn tableware, food and hands with exact masks, for composites and rendered meals. Needs no PyTorch."""
