// KafkaJS against a cluster. Usage: node kafka_node.js BROKERS

const { CompressionTypes, Kafka, logLevel } = require("kafkajs");

const kafka = new Kafka({ brokers: process.argv[2].split(","), logLevel: logLevel.NOTHING });

async function consume(count) {
  const consumer = kafka.consumer({ groupId: "crew", maxWaitTimeInMs: 100 });
  await consumer.subscribe({ topics: ["js"], fromBeginning: true });
  await new Promise((resolve, reject) => {
    const eachMessage = async ({ partition, message: { offset, key, value, headers, timestamp } }) => {
      console.log(`${partition} ${offset} ${key} ${value} ${headers.from} ${timestamp}`);
      if (--count === 0) resolve();
    };
    consumer.run({ eachMessage }).catch(reject);
  });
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
    await consume(2);
  }
  console.log((await admin.listGroups()).groups.map((group) => group.groupId).join());
  await admin.deleteTopics({ topics: ["js"] });
  await Promise.all([producer.disconnect(), admin.disconnect()]);
}

main();
