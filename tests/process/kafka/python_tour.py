"""kafka-python's tour, which fixture.h describes. Usage: python_tour.py BROKERS NAME"""

import sys

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.admin import NewTopic

common = {"bootstrap_servers": sys.argv[1].split(",")}
name = sys.argv[2]

admin = KafkaAdminClient(**common)
admin.create_topics([NewTopic(name, 2, 3)])
producer = KafkaProducer(**common)


def produce(numbers):
    for number in numbers:
        producer.send(name, b"%d" % number, partition=number % 2).get(60)


produce(range(4))
print("topics", *sorted(admin.list_topics()))
partitions = admin.describe_topics([name])[0]["partitions"]
print("partitions", len(partitions), "replicas", len(partitions[0]["replicas"]))

consumer = KafkaConsumer(name, **common, group_id=name, auto_offset_reset="earliest")
print("consumed", *sorted(next(consumer).value.decode() for _ in range(4)))
print("groups", *sorted(group[0] for group in admin.list_consumer_groups()))
[described] = admin.describe_consumer_groups([name])
print(described.state, "members", len(described.members))
consumer.close()

produce(range(4, 7))
positions = admin.list_consumer_group_offsets(name)
ends = KafkaConsumer(**common).end_offsets(list(positions))
print("lag", sum(ends[each] - position.offset for each, position in positions.items()))
