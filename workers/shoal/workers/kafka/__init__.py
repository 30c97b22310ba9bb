"""Moves the bytes with confluent-kafka: fetching, transactions, recovery and admin."""
