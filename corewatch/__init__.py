"""Corewatch: a streaming monitor for nuclear plant transients."""
