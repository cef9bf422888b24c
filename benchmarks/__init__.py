"""Corewatch beside a plain build and a peer. docs/performance.md has the results."""
