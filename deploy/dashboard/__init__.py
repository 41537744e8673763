"""The web page, metrics and health check of a device. The server needs the `dashboard` extra."""
