"""Drills, instrument faults and exercises. None of it is plant data."""
