"""Scores a bundle on runs that it did not train on."""
