"""kafka-python against a cluster. Usage: python_releases.py BROKERS [RELEASE]

With a release, such as 0.10, it speaks as to a broker that old."""

import sys

from kafka import KafkaConsumer, KafkaProducer

common = {"bootstrap_servers": sys.argv[1].split(",")}
if len(sys.argv) > 2:
    common["api_version"] = tuple(map(int, sys.argv[2].split(".")))

for codec in ["gzip", "snappy"]:
    producer = KafkaProducer(**common, acks="all", compression_type=codec)
    producer.send("log", (codec * 50).encode(), key=b"")
    producer.send("log", None, key=b"k").get(60)
    producer.close()
    consumer = KafkaConsumer("log", **common, group_id="crew", auto_offset_reset="earliest")
    for _, record in zip(range(2), consumer):
        print(record.offset, record.key, record.value and record.value[:len(codec)])
    consumer.commit()
    consumer.close()
