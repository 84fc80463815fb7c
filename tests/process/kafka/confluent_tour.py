"""confluent-kafka's tour, which fixture.h describes. Usage: confluent_tour.py BROKERS NAME"""

import sys

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

common = {"bootstrap.servers": sys.argv[1]}
name = sys.argv[2]

admin = AdminClient(common)
admin.create_topics([NewTopic(name, 2, 3)])[name].result()
producer = Producer(common)


def produce(numbers):
    for number in numbers:
        producer.produce(name, str(number), partition=number % 2)
    assert producer.flush(60) == 0


def groups():
    """Each group's state and members, by the requests that this release recommends."""
    if not hasattr(admin, "list_consumer_groups"):
        return {group.id: (group.state, group.members) for group in admin.list_groups(timeout=60)}
    listed = admin.list_consumer_groups().result()
    assert not listed.errors, listed.errors
    described = admin.describe_consumer_groups([group.group_id for group in listed.valid])
    return {group: (future.result().state.name.title(), future.result().members)
            for group, future in described.items()}


produce(range(4))
topics = admin.list_topics(timeout=60).topics
print("topics", *sorted(topics))
print("partitions", len(topics[name].partitions), "replicas", len(topics[name].partitions[0].replicas))

settings = {**common, "group.id": name, "auto.offset.reset": "earliest"}
consumer = Consumer(settings)
consumer.subscribe([name])
print("consumed", *sorted(record.value().decode() for record in consumer.consume(4, 60)))
known = groups()
print("groups", *sorted(known))
state, members = known[name]
print(state, "members", len(members))
consumer.close()

produce(range(4, 7))
observer = Consumer(settings)
positions = observer.committed([TopicPartition(name, 0), TopicPartition(name, 1)], 60)
print("lag", sum(observer.get_watermark_offsets(each, 60)[1] - each.offset for each in positions))
observer.close()
