"""Where frames come from. Live cameras give the newest frame only; recordings give every frame."""
