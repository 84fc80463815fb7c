// Usage: mqtt_node.js VERSION FIRST_PORT SECOND_PORT
//
// A client at one node gets what one at another publishes: a retained message, one of each QoS, and
// a will. Prints them.
const mqtt = require('mqtt');
const { once } = require('events');
const { promisify } = require('util');

const protocolVersion = Number(process.argv[2]);

async function connect(port, options = {}) {
  const client = mqtt.connect({ host: '127.0.0.1', port: Number(port), protocol: 'mqtt',
                                protocolVersion, reconnectPeriod: 0, ...options });
  await once(client, 'connect');
  return client;
}

async function main() {
  const writer = await connect(process.argv[3], { will: { topic: 'js/will', payload: 'gone', qos: 1 } });
  const publish = promisify(writer.publish.bind(writer));
  await publish('js/kept', 'kept', { qos: 1, retain: true });

  const reader = await connect(process.argv[4]);
  // The will may overtake the message of QoS 2, which is reported only once it is released.
  let expected = 5;
  reader.on('message', (topic, payload, packet) => {
    console.log(topic, payload.toString(), packet.qos, packet.retain, packet.properties?.contentType ?? '-');
    if (--expected === 0) reader.end();
  });
  await promisify(reader.subscribe.bind(reader))('js/#', { qos: 2 });
  for (const qos of [0, 1, 2]) {
    await publish('js/live', `qos ${qos}`, { qos, properties: { contentType: 'text/plain' } });
  }
  writer.stream.destroy();
}

main().catch((error) => { console.error(error); process.exit(1); });
