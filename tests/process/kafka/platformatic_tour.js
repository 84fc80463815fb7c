// @platformatic/kafka's tour, which fixture.h describes. Usage: node platformatic_tour.js BROKERS NAME

const { Admin, Consumer, Producer } = require("@platformatic/kafka");

const common = { clientId: "tour", bootstrapBrokers: process.argv[2].split(",") };
const name = process.argv[3];

async function main() {
  const admin = new Admin(common);
  await admin.createTopics({ topics: [name], partitions: 2, replicas: 3 });
  const producer = new Producer(common);
  const produce = (numbers) =>
    producer.send({ messages: numbers.map((n) => ({ topic: name, value: Buffer.from(`${n}`), partition: n % 2 })) });
  await produce([0, 1, 2, 3]);
  console.log("topics", ...(await admin.listTopics()).sort());
  const { partitions } = (await admin.metadata({ topics: [name] })).topics.get(name);
  console.log("partitions", partitions.length, "replicas", partitions[0].replicas.length);

  const consumer = new Consumer({ ...common, groupId: name });
  const stream = await consumer.consume({ topics: [name], mode: "earliest" });
  const values = [];
  await new Promise((resolve, reject) => {
    stream.on("error", reject).on("data", ({ value }) => values.push(`${value}`) === 4 && resolve());
  });
  console.log("consumed", ...values.sort());
  console.log("groups", ...[...(await admin.listGroups()).keys()].sort());
  const described = (await admin.describeGroups({ groups: [name] })).get(name);
  console.log(described.state[0] + described.state.slice(1).toLowerCase(), "members", described.members.size);
  await stream.close();
  await consumer.close();

  await produce([4, 5, 6]);
  const observer = new Consumer({ ...common, groupId: name });
  const ends = (await observer.listOffsets({ topics: [name] })).get(name);
  const [{ topics }] = await admin.listConsumerGroupOffsets({ groups: [name] });
  const lags = topics[0].partitions.map((each) => Number(ends[each.partitionIndex] - each.committedOffset));
  console.log("lag", lags.reduce((sum, lag) => sum + lag));
  await Promise.all([observer.close(), producer.close(), admin.close()]);
}

main();
