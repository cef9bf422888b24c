"""One module per command. Each exposes `command`, and imports its heavy parts when it runs."""
