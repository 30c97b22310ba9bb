"""Writes the demo's generated feeds to a real broker, until it is stopped.

python examples/feed.py [HOST:PORT]
"""

import random
import sys
import time
from concurrent.futures import wait

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from shoal.workers.cli.demo import feeds

broker = {"bootstrap.servers": sys.argv[1] if len(sys.argv) > 1 else "localhost:9092"}
admin, producer, rng = AdminClient(broker), Producer(broker), random.Random()
topics = [
    NewTopic(name, 4, config={"retention.ms": "86400000"})
    for name in ("rides", "store", "radio", "archive")
]
wait(admin.create_topics(topics).values())  # they may exist already

for listing in feeds.catalogue():
    producer.produce(listing.source, listing.value, listing.id)
    for _ in range(50):
        producer.produce("rides", feeds.ride(rng, time.time()))
    producer.flush()
    time.sleep(0.05)
