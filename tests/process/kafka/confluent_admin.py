"""confluent-kafka's admin client. Usage: confluent_admin.py BROKERS settings|increments|partitions|pair"""

import sys
import time

from confluent_kafka import KafkaException, Producer, admin as kinds
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic

common = {"bootstrap.servers": sys.argv[1]}
admin = AdminClient(common)


def result(futures):
    [future] = futures.values()
    return future.result()


def print_refusal(futures):
    try:
        result(futures)
    except KafkaException as refusal:
        print(refusal.args[0].name())


def await_equal(look, wanted):
    """Another node than the one that made a change may learn of it a moment later."""
    deadline = time.monotonic() + 60
    while (seen := look()) != wanted:
        assert time.monotonic() < deadline, seen
        time.sleep(0.05)


def chosen():
    """The topic's settings that are not defaults."""
    described = result(admin.describe_configs([ConfigResource("topic", "work")]))
    assert described["cleanup.policy"].value == "delete"
    return {name: entry.value for name, entry in described.items()
            if kinds.ConfigSource(entry.source) == kinds.ConfigSource.DYNAMIC_TOPIC_CONFIG}


def settings():
    """Makes a topic with common settings, and replaces them."""
    given = {"min.insync.replicas": "2", "message.timestamp.type": "CreateTime", "compression.type": "lz4",
             "segment.ms": "600000", "retention.ms": "3600000"}
    result(admin.create_topics([NewTopic("work", 1, 3, config=given)]))
    await_equal(lambda: "work" in admin.list_topics(timeout=60).topics, True)
    await_equal(chosen, given)
    replaced = {"retention.ms": "7200000"}
    result(admin.alter_configs([ConfigResource("topic", "work", replaced)]))
    print_refusal(admin.alter_configs([ConfigResource("topic", "work", {"cleanup.policy": "compact"})]))
    await_equal(chosen, replaced)


def increments():
    """Sets one setting, deletes another, and leaves a third alone."""
    given = {"retention.ms": "3600000", "segment.ms": "600000"}
    result(admin.create_topics([NewTopic("work", 1, 3, config=given)]))
    await_equal(lambda: "work" in admin.list_topics(timeout=60).topics, True)
    operation = kinds.AlterConfigOpType
    changes = [kinds.ConfigEntry("compression.type", "zstd", incremental_operation=operation.SET),
               kinds.ConfigEntry("segment.ms", None, incremental_operation=operation.DELETE)]
    result(admin.incremental_alter_configs([ConfigResource("topic", "work", incremental_configs=changes)]))
    await_equal(chosen, {"retention.ms": "3600000", "compression.type": "zstd"})


def partitions():
    """Gives the topic `log` three partitions, and produces to the last."""
    result(admin.create_partitions([NewPartitions("log", 5)], validate_only=True))
    result(admin.create_partitions([NewPartitions("log", 3)]))
    print_refusal(admin.create_partitions([NewPartitions("log", 2)]))
    producer = Producer(common)
    await_equal(lambda: len(producer.list_topics("log", 60).topics["log"].partitions), 3)
    producer.produce("log", "added", partition=2)
    assert producer.flush(60) == 0


def pair():
    """Makes a topic with a replication factor of 2, and enough partitions to be on every node."""
    result(admin.create_topics([NewTopic("pair", 3, 2)]))


{"settings": settings, "increments": increments, "partitions": partitions, "pair": pair}[sys.argv[2]]()
