"""Two of confluent-kafka's consumers have one group.instance.id. Usage: confluent_twins.py BROKERS"""

import sys

from confluent_kafka import Consumer


def member():
    consumer = Consumer({"bootstrap.servers": sys.argv[1], "group.id": "crew", "group.instance.id": "one",
                         "auto.offset.reset": "earliest", "heartbeat.interval.ms": 100})
    consumer.subscribe(["log"])
    while not consumer.assignment():
        consumer.poll(0.05)
    return consumer


first = member()
second = member()
print("first:", first.poll(60).error().str())
print("second:", *(each.topic for each in second.assignment()))
second.close()
