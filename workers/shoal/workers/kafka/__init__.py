"""Moves the bytes with confluent-kafka: fetching, transactions and admin."""
