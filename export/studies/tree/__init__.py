"""Scenarios told apart by decision trees, and the trees read as rules."""
