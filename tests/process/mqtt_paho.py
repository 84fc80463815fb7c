"""Usage: mqtt_paho.py VERSION FIRST_PORT SECOND_PORT

A session made at one node gets, at another, what was published while it was away. Prints it.
"""
import queue
import sys

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

V5 = sys.argv[1] == "5"
PATIENCE = 100


def connect(name, port, will=None):
    events = queue.Queue()
    client = (mqtt.Client(client_id=name, protocol=mqtt.MQTTv5) if V5
              else mqtt.Client(client_id=name, clean_session=False, protocol=mqtt.MQTTv311))
    client.on_connect = lambda _c, _u, flags, *_: events.put(flags["session present"])
    client.on_subscribe = lambda *_: events.put("subscribed")
    client.on_message = lambda _c, _u, message: events.put(message)
    if will:
        client.will_set("paho/will", will, qos=1)
    options = {}
    if V5:
        options = {"clean_start": False, "properties": Properties(PacketTypes.CONNECT)}
        options["properties"].SessionExpiryInterval = 600
    client.connect("127.0.0.1", int(port), **options)
    client.loop_start()
    print(name, "present", events.get(timeout=PATIENCE))
    return client, events


def leave(client):
    client.disconnect()
    client.loop_stop()


reader, events = connect("reader", sys.argv[2])
reader.subscribe("paho/#", qos=2)
events.get(timeout=PATIENCE)
leave(reader)

writer, _ = connect("writer", sys.argv[2], will="never")
properties = Properties(PacketTypes.PUBLISH)
properties.UserProperty = ("from", "paho")
for qos in (1, 2):
    writer.publish("paho/时间", f"qos {qos}", qos,
                   properties=properties if V5 else None).wait_for_publish(PATIENCE)
leave(writer)

reader, events = connect("reader", sys.argv[3])
for _ in range(2):
    message = events.get(timeout=PATIENCE)
    print(message.topic, message.payload.decode(), message.qos,
          *(message.properties.UserProperty[0] if V5 else ()))
leave(reader)
