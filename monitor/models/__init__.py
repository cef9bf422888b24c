"""The detection and diagnosis layers' models."""
