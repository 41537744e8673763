"""Settings, wiring, and the loop."""
