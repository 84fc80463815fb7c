#!/usr/bin/env python3
"""Usage: order.py ORDER"""

import json
import os
import sys
import time
import urllib.error
import urllib.request

WEIR = os.environ.get("WEIR_URL", "http://127.0.0.1:8420") + "/v1"


def post(path, body, key=None, also=None):
    """With a key the request is safe to repeat, so it is repeated until its outcome is known."""
    request = urllib.request.Request(WEIR + path, json.dumps(body).encode(), {"Idempotency-Key": key} if key else {})
    while True:
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                return json.load(response)
        except urllib.error.HTTPError as response:
            error = json.load(response)["error"]
            if error["code"] == also:
                return None
            if not key or response.code not in (429, 502, 503, 504):
                sys.exit(error["message"])
        except OSError:
            if not key:
                raise
        time.sleep(1)


order = sys.argv[1]
post("/requests/shop.Restock", {"item": "tea", "count": 1}, key=f"restock-{order}")
for _ in range(2):
    price = post(f"/requests/shop.PlaceOrder?key={order}", {"order": order, "item": "tea"}, key=order)["result"]
    print(f"{order} costs {price} cents")

post("/queues", {"name": "parcels", "bindings": ["parcels/#"]}, also="already_exists")
post("/publish?topic=parcels/tea", {"order": order}, key=f"parcel-{order}")
for message in post("/queues/parcels/take", {"count": 10, "wait": "10s"})["messages"]:
    print("packing", message["payload"])
    post("/queues/parcels/ack", {"lease": message["lease"]})
