"""Photos, overlays and spreadsheets."""
