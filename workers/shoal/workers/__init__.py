"""The Kafka worker and the command line."""
