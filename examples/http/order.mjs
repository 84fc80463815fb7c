#!/usr/bin/env node
// Usage: order.mjs ORDER

const weir = `${process.env.WEIR_URL ?? 'http://127.0.0.1:8420'}/v1`;

/** With a key the request is safe to repeat, so it is repeated until its outcome is known. */
async function post(path, body, { key, also } = {}) {
  const request = { method: 'POST', body: JSON.stringify(body), headers: key ? { 'Idempotency-Key': key } : {} };
  for (;; await new Promise(resolve => setTimeout(resolve, 1000))) {
    const reply = await fetch(weir + path, request)
      .then(async response => ({ status: response.status, answer: await response.json() }))
      .catch(error => ({ status: 504, answer: { error } }));
    if (reply.status === 200 || (also && reply.answer.error.code === also)) return reply.answer;
    if (!key || ![429, 502, 503, 504].includes(reply.status)) throw new Error(reply.answer.error.message);
  }
}

const order = process.argv[2];
await post('/requests/shop.Restock', { item: 'tea', count: 1 }, { key: `restock-${order}` });
for (let time = 0; time < 2; ++time) {
  const { result } = await post(`/requests/shop.PlaceOrder?key=${order}`, { order, item: 'tea' }, { key: order });
  console.log(`${order} costs ${result} cents`);
}

await post('/queues', { name: 'parcels', bindings: ['parcels/#'] }, { also: 'already_exists' });
await post('/publish?topic=parcels/tea', { order }, { key: `parcel-${order}` });
for (const { payload, lease } of (await post('/queues/parcels/take', { count: 10, wait: '10s' })).messages) {
  console.log('packing', payload);
  await post('/queues/parcels/ack', { lease });
}
