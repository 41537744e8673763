"""Labelling by clicks, on a local page."""
