"""Programs for developers: a local Kafka broker, the fault run and the soak."""
