// KafkaJS's records keep all their parts, and its groups resume. Usage: node kafkajs_records.js BROKERS

const { CompressionTypes } = require("kafkajs");
const { kafka, consume } = require("./kafkajs_common.js");

async function show(count) {
  const consumer = kafka.consumer({ groupId: "crew", maxWaitTimeInMs: 100 });
  for (const { partition, message } of await consume(consumer, "js", count)) {
    const { offset, key, value, headers, timestamp } = message;
    console.log(`${partition} ${offset} ${key} ${value} ${headers.from} ${timestamp}`);
  }
  await consumer.disconnect();
}

async function main() {
  const admin = kafka.admin();
  await admin.createTopics({ topics: [{ topic: "js", numPartitions: 2, replicationFactor: 3 }] });
  const producer = kafka.producer({ idempotent: true });
  await producer.connect();
  for (const partition of [0, 1]) {
    const record = { partition, key: "k", value: "v", headers: { from: "js" }, timestamp: "1234" };
    const messages = [record, { ...record, key: null }];
    await producer.send({ topic: "js", compression: CompressionTypes.GZIP, messages });
    await show(2);
  }
  console.log((await admin.listGroups()).groups.map((group) => group.groupId).join());
  await admin.deleteTopics({ topics: ["js"] });
  await Promise.all([producer.disconnect(), admin.disconnect()]);
}

main();
