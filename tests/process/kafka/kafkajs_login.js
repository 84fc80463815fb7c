// KafkaJS logs in by SCRAM, as fixture.h describes. Usage: node kafkajs_login.js BROKERS PASSWORD

const { Kafka } = require("kafkajs");
const { settings } = require("./kafkajs_common.js");

async function main() {
  const sasl = { mechanism: "scram-sha-256", username: "app", password: process.argv[3] };
  const producer = new Kafka({ ...settings, sasl }).producer();
  await producer.connect();
  await producer.send({ topic: "log", messages: [{ value: "proved" }] });
  await producer.disconnect();
}

main();
