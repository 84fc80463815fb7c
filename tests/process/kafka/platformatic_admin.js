// @platformatic/kafka deletes records and a position of the topic `log`, which has two partitions, and
// looks for its replicas. Usage: node platformatic_admin.js BROKERS

const { Admin } = require("@platformatic/kafka");

const admin = new Admin({ clientId: "admin", bootstrapBrokers: process.argv[2].split(",") });
const name = "log";
const groupId = "crew";

async function printPositions() {
  const [{ topics }] = await admin.listConsumerGroupOffsets({ groups: [groupId] });
  console.log("positions", ...topics[0].partitions.map((each) => `${each.partitionIndex}:${each.committedOffset}`));
}

async function main() {
  const [trimmed] = await admin.deleteRecords({ topics: [{ name, partitions: [{ partition: 0, offset: 2n }] }] });
  console.log(`from ${trimmed.partitions[0].lowWatermark}`);

  const partitionOffsets = [{ partition: 0, offset: 3n }, { partition: 1, offset: 0n }];
  await admin.alterConsumerGroupOffsets({ groupId, topics: [{ name, partitionOffsets }] });
  await printPositions();
  await admin.deleteConsumerGroupOffsets({ groupId, topics: [{ name, partitionIndexes: [0] }] });
  await printPositions();

  const brokers = await admin.describeLogDirs({ topics: [{ name, partitions: [0] }] });
  const holders = brokers.filter(({ results }) => results[0].topics.length > 0);
  console.log("held by", ...holders.map(({ broker }) => broker).sort());
  await admin.close();
}

main();
