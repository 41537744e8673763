"""Labels as tools export them. Each format has a reader that gives an `Export`."""
