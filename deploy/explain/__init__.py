"""`run --explain`: pictures and a table that show why a recording was read as it was."""
