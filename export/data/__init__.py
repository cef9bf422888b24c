"""Recorded runs, listed, read, checked and split, and profiles drafted from them."""
