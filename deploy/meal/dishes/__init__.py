"""Following each dish: where it is, what hides it, and which of its cells hold food."""
