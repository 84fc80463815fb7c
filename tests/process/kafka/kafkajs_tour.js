// KafkaJS's tour, which fixture.h describes. Usage: node kafkajs_tour.js BROKERS NAME

const { kafka, consume } = require("./kafkajs_common.js");

const name = process.argv[3];

async function main() {
  const admin = kafka.admin();
  await admin.createTopics({ topics: [{ topic: name, numPartitions: 2, replicationFactor: 3 }] });
  const producer = kafka.producer();
  await producer.connect();
  const produce = (numbers) =>
    producer.send({ topic: name, messages: numbers.map((n) => ({ value: `${n}`, partition: n % 2 })) });
  await produce([0, 1, 2, 3]);
  console.log("topics", ...(await admin.listTopics()).sort());
  const [{ partitions }] = (await admin.fetchTopicMetadata({ topics: [name] })).topics;
  console.log("partitions", partitions.length, "replicas", partitions[0].replicas.length);

  const consumer = kafka.consumer({ groupId: name });
  const records = await consume(consumer, name, 4);
  console.log("consumed", ...records.map(({ message }) => `${message.value}`).sort());
  console.log("groups", ...(await admin.listGroups()).groups.map((group) => group.groupId).sort());
  const [described] = (await admin.describeGroups([name])).groups;
  console.log(described.state, "members", described.members.length);
  await consumer.disconnect();

  await produce([4, 5, 6]);
  const total = (places) => places.reduce((sum, { offset }) => sum + Number(offset), 0);
  const [positions] = await admin.fetchOffsets({ groupId: name, topics: [name] });
  console.log("lag", total(await admin.fetchTopicOffsets(name)) - total(positions.partitions));
  await Promise.all([producer.disconnect(), admin.disconnect()]);
}

main();
