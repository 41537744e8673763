"""How good a model is: its scores, and their report."""
