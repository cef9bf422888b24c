"""Severity from a layered Bayesian network over discrete levels."""
