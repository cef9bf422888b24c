"""Fits each model of a bundle. `train` puts them together."""
