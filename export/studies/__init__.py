"""The three published analyses that the monitor builds on, as commands."""
