"""aiokafka's tour, which fixture.h describes. Usage: aiokafka_tour.py BROKERS NAME"""

import asyncio
import sys

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

common = {"bootstrap_servers": sys.argv[1]}
name = sys.argv[2]


async def produce(numbers):
    async with AIOKafkaProducer(**common) as producer:
        for number in numbers:
            await producer.send_and_wait(name, b"%d" % number, partition=number % 2)


async def main():
    admin = AIOKafkaAdminClient(**common)
    await admin.start()
    created = await admin.create_topics([NewTopic(name, 2, 3)])
    assert created.topic_errors[0][1] == 0, created
    await produce(range(4))
    print("topics", *sorted(await admin.list_topics()))
    partitions = (await admin.describe_topics([name]))[0]["partitions"]
    print("partitions", len(partitions), "replicas", len(partitions[0]["replicas"]))

    async with AIOKafkaConsumer(name, **common, group_id=name, auto_offset_reset="earliest") as consumer:
        print("consumed", *sorted([(await consumer.getone()).value.decode() for _ in range(4)]))
        print("groups", *sorted(group[0] for group in await admin.list_consumer_groups()))
        [response] = await admin.describe_consumer_groups([name])
        [described] = response.to_object()["groups"]
        print(described["state"], "members", len(described["members"]))

    await produce(range(4, 7))
    positions = await admin.list_consumer_group_offsets(name)
    async with AIOKafkaConsumer(**common) as observer:
        ends = await observer.end_offsets(list(positions))
    print("lag", sum(ends[each] - position.offset for each, position in positions.items()))
    await admin.close()


asyncio.run(main())
