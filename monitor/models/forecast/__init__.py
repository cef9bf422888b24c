"""Forecasts and prognosis with GRUS."""
