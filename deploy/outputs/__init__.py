"""Where readings and meal records go."""
