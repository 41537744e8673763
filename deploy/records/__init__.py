"""The meal journal, and reports from it."""
