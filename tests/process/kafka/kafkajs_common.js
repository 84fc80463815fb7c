// What the scripts for KafkaJS share. The first argument of each is the brokers.

const { Kafka, logLevel } = require("kafkajs");

const settings = { brokers: process.argv[2].split(","), logLevel: logLevel.NOTHING };

// Gives the first `count` records that the member gets, and leaves it in its group.
async function consume(consumer, topic, count) {
  await consumer.subscribe({ topics: [topic], fromBeginning: true });
  const records = [];
  return new Promise((resolve, reject) => {
    const eachMessage = async (record) => {
      if (records.push(record) === count) resolve(records);
    };
    consumer.run({ eachMessage }).catch(reject);
  });
}

module.exports = { settings, kafka: new Kafka(settings), consume };
