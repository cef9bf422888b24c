"""The monitor: the plant, its messages and models, the engine, the service and the board."""
