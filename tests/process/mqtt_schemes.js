// Usage: node mqtt_schemes.js CA_FILE URL...
// One client for each URL publishes its scheme in a large message. Each prints all that it has got.
const fs = require('fs');
const mqtt = require('mqtt');
const { once } = require('events');
const { promisify } = require('util');

const [caFile, ...urls] = process.argv.slice(2);
const size = 200000;

async function join(url) {
  // The device of the oldest kind that a node takes.
  const client = mqtt.connect(url, { ca: fs.readFileSync(caFile), maxVersion: 'TLSv1.2', wsOptions: { maxVersion: 'TLSv1.2' }, reconnectPeriod: 0 });
  const got = [];
  client.on('message', (topic, payload) => {
    got.push(payload.length === size ? payload.toString().trim() : 'cut');
    if (got.length < urls.length) return;
    console.log(got.sort().join(' '));
    client.end();
  });
  await once(client, 'connect');
  await promisify(client.subscribe.bind(client))('t', { qos: 1 });
  return client;
}

Promise.all(urls.map(join)).then((clients) => {
  clients.forEach((client, at) => client.publish('t', urls[at].split(':')[0].padEnd(size), { qos: 1 }));
});
