"""confluent-kafka produces and consumes. Usage: confluent_records.py BROKERS group|steady|gzip"""

import json
import select
import sys
import time

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

common = {"bootstrap.servers": sys.argv[1]}


def group():
    """Two members share a topic, and a third goes on from their commits."""
    admin = AdminClient(common)
    admin.create_topics([NewTopic("work", 4, 3)])["work"].result()
    try:
        compacted = NewTopic("table", 1, 1, config={"cleanup.policy": "compact"})
        admin.create_topics([compacted])["table"].result()
    except KafkaException as refusal:
        print(refusal.args[0].name())

    def member():
        settings = {"group.id": "crew", "auto.offset.reset": "earliest", "heartbeat.interval.ms": 100}
        consumer = Consumer({**common, **settings})
        consumer.subscribe(["work"])
        return consumer

    def produce(codec, numbers):
        producer = Producer({**common, "compression.type": codec, "enable.idempotence": True})
        for number in numbers:
            producer.produce("work", f"{number:<200}", partition=number % 4, timestamp=1000 + number,
                             headers=[("of", str(number))])
        assert producer.flush(60) == 0

    def take(members, count):
        got = [[] for _ in members]
        while sum(map(len, got)) < count:
            for own, consumer in zip(got, members):
                for record in consumer.consume(100, 0.05):
                    number = int(record.value())
                    assert record.timestamp()[1] == 1000 + number
                    assert record.headers() == [("of", b"%d" % number)]
                    own.append(number)
        return got

    pair = [member(), member()]
    while [len(each.assignment()) for each in pair] != [2, 2]:
        for each in pair:
            each.poll(0.05)
    for first, codec in enumerate(["none", "gzip", "snappy", "lz4", "zstd"]):
        produce(codec, range(40 * first, 40 * first + 40))
    shares = take(pair, 200)
    print("shares", *map(len, shares), sorted(sum(shares, [])) == list(range(200)))
    for each in pair:
        each.commit(asynchronous=False)
    for each in pair:
        each.close()
    produce("none", range(200, 204))
    heir = member()
    print("heir", *sorted(take([heir], 4)[0]))
    heir.close()


def steady():
    """Produces numbers, idempotently, until its input ends."""
    producer = Producer({**common, "enable.idempotence": True, "linger.ms": 1, "batch.num.messages": 7})
    offsets = []

    def delivered(error, record):
        assert error is None, error
        offsets.append(record.offset())

    sent = 0
    while not select.select([sys.stdin], [], [], 0)[0]:
        while sent < len(offsets) + 200:
            producer.produce("log", str(sent), on_delivery=delivered)
            sent += 1
        time.sleep(0.005)
        producer.poll(0)
    assert producer.flush(100) == 0 and len(offsets) == sent
    print(sent)


def gzip():
    """Prints the bytes of some records, those sent to produce them, and those received to fetch them."""
    def traffic(client, reports, direction):
        # The first report may have been made before the records passed.
        client.poll(0)
        wanted = len(reports) + 2
        while len(reports) < wanted:
            client.poll(0.05)
        return json.loads(reports[-1])[direction]

    values = [json.dumps({"order": number, "state": "on its way " * 20}).encode() for number in range(2000)]
    sent, received = [], []
    watched = {**common, "statistics.interval.ms": 100}
    producer = Producer({**watched, "stats_cb": sent.append, "compression.type": "gzip", "linger.ms": 1000})
    for value in values:
        producer.produce("log", value)
    assert producer.flush(60) == 0
    consumer = Consumer({**watched, "stats_cb": received.append, "group.id": "crew"})
    consumer.assign([TopicPartition("log", 0, 0)])
    assert [record.value() for record in consumer.consume(len(values), 60)] == values
    print(sum(map(len, values)), traffic(producer, sent, "tx_bytes"), traffic(consumer, received, "rx_bytes"),
          sep="\n")
    consumer.close()


{"group": group, "steady": steady, "gzip": gzip}[sys.argv[2]]()
