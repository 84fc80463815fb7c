// KafkaJS deletes things. Usage: node kafkajs_deletion.js BROKERS records|topic

const { kafka, consume } = require("./kafkajs_common.js");

const topic = "js";
const admin = kafka.admin();
const producer = kafka.producer({ idempotent: true });
const create = () => admin.createTopics({ topics: [{ topic, numPartitions: 1, replicationFactor: 3 }] });
const produce = (...values) => producer.send({ topic, messages: values.map((value) => ({ value })) });

async function show(count) {
  const consumer = kafka.consumer({ groupId: "crew", maxWaitTimeInMs: 100 });
  for (const { message } of await consume(consumer, topic, count)) {
    console.log(`${message.offset} ${message.value}`);
  }
  await consumer.disconnect();
}

const scenarios = {
  // Deletes the first records of a batch, and then the group that has read the rest.
  async records() {
    // KafkaJS looks for the leader only in metadata that it has fetched before.
    await admin.fetchTopicMetadata({ topics: [topic] });
    await admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: "2" }] });
    const [{ low, high }] = await admin.fetchTopicOffsets(topic);
    console.log("from", low, "to", high);
    await show(1);
    const position = async () =>
      (await admin.fetchOffsets({ groupId: "crew", topics: [topic] }))[0].partitions[0].offset;
    console.log("position", await position());
    await admin.deleteGroups(["crew"]);
    console.log("position", await position());
  },

  // Makes the topic again, behind the back of its idempotent producer.
  async topic() {
    await admin.deleteTopics({ topics: [topic] });
    await create();
    await produce("d");
    await produce("e");
    await show(2);
  },
};

async function main() {
  await create();
  await producer.connect();
  await produce("a", "b", "c");
  await scenarios[process.argv[3]]();
  await Promise.all([producer.disconnect(), admin.disconnect()]);
}

main();
