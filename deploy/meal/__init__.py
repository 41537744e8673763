"""Class maps and timestamps in, readings and events out. No I/O, no clock, no threads."""
