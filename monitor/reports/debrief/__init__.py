"""The debrief of one recording, as a self-contained page."""
