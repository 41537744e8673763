"""For feeding robots: the pieces on a plate, and the search for a last bite."""
