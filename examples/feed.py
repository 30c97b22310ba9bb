"""Writes the demo's generated feeds to a real broker, until it is stopped.

python examples/feed.py [HOST:PORT]
"""

import sys
import time
from concurrent.futures import wait

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from shoal.workers.cli.demo.feeds import TICK_S, Feeds

broker = {"bootstrap.servers": sys.argv[1] if len(sys.argv) > 1 else "localhost:9092"}
admin, producer = AdminClient(broker), Producer(broker)
topics = [
    NewTopic(name, 4, config={"retention.ms": "86400000"})
    for name in ("rides", "pickups", "shop", "billing", "helpdesk")
]
wait(admin.create_topics(topics).values())  # they may exist already

feeds = Feeds()
messages = feeds.past(time.time())
while True:
    for topic, value, key in messages:
        producer.produce(topic, value, key)
    producer.flush()
    time.sleep(TICK_S)
    messages = feeds.tick(time.time())
