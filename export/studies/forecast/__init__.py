"""One-step forecasts by GRUS, beside the models that its paper compares it with."""
