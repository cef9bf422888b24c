"""The engine as a service: the Kafka worker, its checkpoints and its metrics."""
