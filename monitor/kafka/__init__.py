"""What every Kafka client shares: the connection, the topics and decoding."""
