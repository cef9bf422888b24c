"""The debrief of one run, as a self-contained page."""
