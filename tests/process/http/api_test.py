"""Every operation of the HTTP API on three real nodes, and the examples."""

import json
import socket
import unittest
import urllib.parse

from nodes import PROGRAMS, ROOT, Nodes, eventually


class Api(Nodes):
    def test_every_operation_answers_as_it_is_described(self):
        self.start_cluster()
        for part in (self.streams, self.queues, self.states, self.timers, self.handlers, self.protocols,
                     self.monitoring, self.cluster, self.users):
            part()
        described = {each["operationId"] for methods in self.description["paths"].values() for each in methods.values()}
        # No stock program has two versions, so `states` sees only that operation's refusal.
        self.assertEqual(described - self.succeeded, {"upgradeState"})

    def same_as_command(self, reply, *words):
        self.assertEqual(reply, json.loads(self.run_program(PROGRAMS / "weir", *words, "--json")))

    def streams(self):
        call = self.call
        call("POST", "streams", {"name": "log", "bindings": ["log/#"], "partitions": 2, "retention": "7d"})
        call("POST", "streams", {"name": "log", "bindings": ["x"]}, status=409)
        call("PATCH", "streams/log", {"retention": None, "max_bytes": "1GiB"})
        call("POST", "streams/log/bind", {"filter": "more/+"})
        call("POST", "streams/log/unbind", {"filter": "more/+"})
        self.same_as_command(call("GET", "streams", node=2), "stream", "list")

        events = self.connect("GET", "/v1/subscribe?filter=log/%23", node=3).getresponse()
        self.addCleanup(events.close)
        self.assertIn(b"subscribed", events.readline() + events.readline())
        call("POST", "publish", b"\xff\x00", topic="log/a", key="k", header=["n=v"])
        self.assertEqual(json.loads(events.readline().removeprefix(b"data: "))["payload_base64"], "/wA=")
        self.succeeded.add("subscribe")
        self.same_as_command(call("GET", "streams/log/messages", node=3)["messages"][0], "read", "log")
        call("POST", "publish", {"messages": [{"topic": "log/b", "value": {"n": n}, "type": "T"} for n in range(5)]})
        call("POST", "publish", b"x" * (8 << 20), topic="log/large", key="k", status=413)
        call("POST", "publish", b"x" * (20 << 20), topic="log/large", status=413)
        self.assertIn("warnings", call("POST", "publish", b"", topic="nowhere"))
        self.same_as_command(call("GET", "streams/log"), "stream", "info", "log")

        # Its machine has the reply, but this client never reads it.
        impatient = self.connect("GET", "/v1/streams/log/messages?consumer=c&count=2")
        impatient.sock.recv(1, socket.MSG_PEEK)
        impatient.close()
        read = [call("GET", "streams/log/messages", consumer="c", count=2, node=node)["messages"] for node in (1, 2, 3, 1)]
        self.assertEqual([len(each) for each in read], [2, 2, 2, 0])
        self.assertEqual(call("POST", "streams/log/consumers/c/reset", {"to": "start"})["lag"], 6)
        page = call("GET", "streams/log/messages", consumer="c", commit=False)
        self.assertEqual(call("POST", "streams/log/consumers/c/commit", {"next": page["next"]})["lag"], 0)
        self.same_as_command(call("GET", "streams/log/consumers/c"), "consumer", "info", "log", "c")
        call("GET", "consumers")
        call("DELETE", "streams/log/consumers/c")
        call("POST", "streams/log/trim", {"before": "end"})
        call("GET", "streams/log/messages", status=416, **{"from": 0})
        call("POST", "streams", {"name": "a/b c", "bindings": ["odd"]})
        call("DELETE", "streams/" + urllib.parse.quote("a/b c", safe=""))

    def queues(self):
        call = self.call
        call("POST", "queues", {"name": "jobs", "bindings": ["jobs"], "partitions": 2})
        call("PATCH", "queues/jobs", {"max_deliveries": 1, "ack_timeout": "5m"})
        call("POST", "queues/jobs/bind", {"filter": "more"})
        call("POST", "queues/jobs/unbind", {"filter": "more"})
        call("POST", "publish", b"a\nb\nc", topic="jobs", key="k", lines=True)
        self.assertEqual(len(call("GET", "queues/jobs/messages")["messages"]), 3)
        first, second = [each["lease"] for each in call("POST", "queues/jobs/take", {"count": 2})["messages"]]
        call("POST", "queues/jobs/extend", {"leases": [first, second]}, node=2)
        call("POST", "queues/jobs/ack", {"lease": first}, node=3)
        call("POST", "queues/jobs/nack", {"lease": second}, node=2)
        call("POST", "queues/jobs/ack", {"lease": first}, status=409)
        self.assertEqual(call("GET", "queues/jobs/messages", parked=True)["messages"][0]["payload"], "b")
        self.assertEqual(call("POST", "queues/jobs/redrive")["redriven"], 1)
        self.same_as_command(call("GET", "queues/jobs"), "queue", "info", "jobs")
        call("GET", "queues")
        call("GET", "activity")
        self.assertEqual(call("POST", "queues/jobs/purge")["purged"], 2)
        call("DELETE", "queues/jobs")
        call("POST", "queues/jobs/take", status=404, node=2)

    def states(self):
        call = self.call
        call("POST", "states", {"name": "bank", "program": "balances", "partitions": 2})
        for node in (1, 2):
            receipt = call("POST", "states/bank/execute", {"account": "a", "delta": 10}, node=node, id="d1")
            self.assertEqual(receipt["replayed"], node == 2)
        self.assertEqual(call("POST", "states/bank/execute", {"account": "a", "delta": -99}, status=422)["status"], "rejected")
        answer = call("POST", "states/bank/query", {"account": "a"}, node=3)["result"]
        self.same_as_command(answer, "query", "bank", '{"account":"a"}')
        call("POST", "states", {"name": "kv", "program": "kv"})
        call("GET", "states/kv/keys")
        call("PATCH", "states/bank", {"receipt_window": "1h"})
        call("POST", "states/bank/upgrade", {"version": 9}, status=404)
        self.same_as_command(call("GET", "states/bank"), "state", "info", "bank")
        call("GET", "states")
        call("DELETE", "states/bank")

    def timers(self):
        call = self.call
        call("POST", "publish", b"later", topic="log/t", delay="1h", id="t/1")
        call("POST", "publish", b"daily", topic="log/t", cron="0 9 * * *", zone="Europe/Lisbon", id="t2")
        self.assertEqual({each["timer"] for each in call("GET", "timers")["timers"]}, {"t/1", "t2"})
        call("DELETE", "timers/t2")
        call("DELETE", "timers/t2", status=404)
        call("PATCH", "timers/t%2F1", {"delay": "10ms"})
        self.assertEqual(call("GET", "streams/log/messages", wait="1m")["messages"][0]["payload"], "later")

    def handlers(self):
        call = self.call
        teller = self.spawn([PROGRAMS / "teller-application"], "ready", BROKEN="after")
        trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
        call("POST", "requests/teller.Pay", {"account": "a", "amount": 5}, key="a", id="p1", headers={"traceparent": trace})
        self.assertEqual(call("POST", "requests/teller.Doubled", {"number": 4}, query=True)["result"], 8)
        self.assertIn("amuont", call("POST", "requests/teller.Pay", {"amuont": 5}, status=500)["error"]["message"])
        failure = eventually(lambda: [each for each in call("GET", "errors")["errors"] if each["sent"]])[0]
        teller.kill()
        self.assertEqual(call("GET", f"errors/{failure['id']}"), failure)
        steps = call("GET", "trace/p1")["steps"]
        self.assertIn(failure["id"], [each["place"] for each in steps])
        self.assertIn({"name": "traceparent", "value": trace}, steps[0]["headers"])
        call("POST", f"errors/{failure['id']}/retry", status=409)
        call("POST", f"errors/{failure['id']}/retry", {"repeat_effects": True})

    def protocols(self):
        call = self.call
        self.assertEqual(call("GET", "kafka/groups")["groups"], [])
        self.add_kafka_group("crew", "log")
        self.assertEqual(call("GET", "kafka/groups")["groups"][0]["topics"][0]["topic"], "log")
        self.add_mqtt_session("door")
        call("PATCH", "mqtt", {"max_backlog": 10})
        call("GET", "mqtt")
        self.assertEqual(call("GET", "mqtt/sessions")["sessions"][0]["backlog"], 1)
        call("GET", "mqtt/sessions/door")
        call("POST", "mqtt/sessions/door/disconnect")
        call("DELETE", "mqtt/sessions/door")
        self.assertEqual(call("GET", "mqtt/retained")["messages"][0]["payload"], "open")
        self.assertTrue(call("DELETE", "mqtt/retained", topic="alarms/door")["deleted"])

    def monitoring(self):
        self.assertEqual(self.fetch("GET", "/health"), (200, b"alive\n"))
        self.assertIn(b'weir_http_responses_total{operation="publish",status="200"}', self.fetch("GET", "/metrics")[1])
        self.assertEqual(self.fetch("GET", "/metrics", headers={"Host": "other.example"})[0], 403)

    def cluster(self):
        call = self.call
        call("POST", "nodes/4/add", {"address": self.address()})
        call("POST", "nodes/4/drain")
        call("DELETE", "nodes/4")
        self.await_settled()
        self.kill(3)
        call("POST", "handoffs", {"name": "kv", "to": [3]})
        self.assertTrue(any(each["handoff"] for each in call("GET", "status")["partitions"]))
        call("POST", "handoffs/abort", {"name": "kv"})
        self.start(3)
        self.await_settled()

    def users(self):
        call = self.call
        call("POST", "users", {"name": "root", "password": "pässword", "admin": True})
        self.assertFalse(call("GET", "session")["admitted"])
        call("GET", "status", status=401)
        self.assertEqual(self.fetch("GET", "/metrics")[0], 401)
        self.login = "root:pässword"
        rights = {"allow": ["publish:default:a/#"], "grants": [{"right": "consume"}]}
        self.assertEqual([each["filter"] for each in call("POST", "users", {"name": "both", "no_password": True, **rights})["grants"]], ["#", "a/#"])
        call("DELETE", "users/both")
        self.assertEqual(self.fetch("GET", "/metrics")[0], 200)
        call("POST", "users", {"name": "ana", "no_password": True, "grants": [{"right": "consume"}]}, node=2)
        self.assertEqual(len(call("GET", "users", node=3)["users"]), 2)
        call("DELETE", "users/ana")


class Examples(Nodes):
    def test_each_places_its_order_once_and_packs_it(self):
        self.start_cluster(["shop-server"])
        self.run_program(PROGRAMS / "shop", "open")
        self.spawn([PROGRAMS / "shop", "orders"], "ready")
        for order, (interpreter, example) in enumerate(
                [("sh", "order.sh"), ("/usr/bin/python3", "order.py"), ("node", "order.mjs")]):
            lines = self.run_program(interpreter, ROOT / "examples/http" / example, f"o-{order}").splitlines()
            self.assertEqual(["450" in each for each in lines], [True, True, False])
            self.assertRegex(lines[2], f"packing .*o-{order}")
        events = self.call("GET", "streams/$event/messages")["messages"]
        self.assertEqual([each["value"]["order"] for each in events], ["o-0", "o-1", "o-2"])
        self.assertEqual(self.call("GET", "queues/parcels")["counts"]["acknowledged"], 3)


if __name__ == "__main__":
    unittest.main()
