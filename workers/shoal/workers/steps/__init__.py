"""The two steps of a message, map and model, with no Kafka client. Files drive them too."""
