"""From the meal journal to one row for each sitting. Nothing here loads a model or OpenCV, so it starts at once."""
