#!/bin/sh
# Usage: order.sh ORDER
set -eu
order=$1
weir=${WEIR_URL:-http://127.0.0.1:8420}/v1

# With an Idempotency-Key, curl may try again whenever it is in doubt.
post() { curl --silent --show-error --fail --retry 5 "$@"; }

post "$weir/requests/shop.Restock" -H "Idempotency-Key: restock-$order" -d '{"item":"tea","count":1}' >/dev/null
for _ in first again; do
  post "$weir/requests/shop.PlaceOrder?key=$order" -H "Idempotency-Key: $order" \
    -d "{\"order\":\"$order\",\"item\":\"tea\"}"
done

# The queue may be there already.
curl --silent "$weir/queues" -d '{"name":"parcels","bindings":["parcels/#"]}' >/dev/null
post "$weir/publish?topic=parcels/tea" -H "Idempotency-Key: parcel-$order" -d "$order" >/dev/null
taken=$(post -X POST "$weir/queues/parcels/take?wait=10s")
field() { echo "$taken" | sed "s/.*\"$1\":\"\([^\"]*\)\".*/\1/"; }
echo "packing $(field payload)"
post -X POST "$weir/queues/parcels/ack?lease=$(field lease)" >/dev/null
