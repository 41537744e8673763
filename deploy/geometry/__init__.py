"""From pixels to millimetres on the table, for as long as the camera stays where it was calibrated."""
