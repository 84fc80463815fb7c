"""Real nodes with HTTP, and a client that checks each reply against the OpenAPI description."""

import base64
import http.client
import json
import os
import pathlib
import re
import socket
import subprocess
import tempfile
import time
import unittest
import urllib.parse

import jsonschema

ROOT = pathlib.Path(__file__).resolve().parents[3]
PROGRAMS = pathlib.Path(os.environ.get("WEIR_PROGRAMS", ROOT / "build/release/bin"))


def eventually(condition, seconds=90):
    """Gives the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("a condition has not come true")
        time.sleep(0.1)
    return value


def closed(schema):
    """The same schema, in which an object may have only the fields that are described."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {name: closed(value) for name, value in schema.items()}
    if copy.get("type") == "object" and "properties" in copy:
        copy.setdefault("additionalProperties", False)
    return copy


class Nodes(unittest.TestCase):
    """Each test starts its own cluster. `succeeded` collects the operations that have answered 200."""

    succeeded = set()

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)
        self.processes = {}
        self.login = None
        self.description = None

    def address(self):
        """It stays reserved for a server, which may bind it too."""
        reservation = socket.socket()
        self.addCleanup(reservation.close)
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{reservation.getsockname()[1]}"

    def spawn(self, command, ready=None, **environment):
        descriptor, name = tempfile.mkstemp(dir=self.folder)
        process = subprocess.Popen(["setpriv", "--pdeathsig=KILL", *command], stdout=descriptor, stderr=descriptor,
                                   env=self.environment() | environment)
        os.close(descriptor)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        log = pathlib.Path(name)
        eventually(lambda: not ready or ready in log.read_text() or process.poll() is not None)
        self.assertTrue(not ready or ready in log.read_text(), log.read_text())
        return process

    def environment(self):
        return os.environ | {"WEIR_SERVER": ",".join(self.ports["listen"].values()), "WEIR_URL": self.url(2)}

    def run_program(self, *command):
        done = subprocess.run(command, env=self.environment(), capture_output=True, text=True, timeout=120)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def start_cluster(self, server=("weir", "serve")):
        self.server = [PROGRAMS / server[0], *server[1:]]
        self.ports = {flag: {node: self.address() for node in (1, 2, 3)} for flag in ("listen", "http", "mqtt", "kafka")}
        for node in (1, 2, 3):
            self.start(node)
        self.description = closed(json.loads(self.fetch("GET", "/openapi.json")[1]))
        self.await_settled()

    def await_settled(self):
        for node in (1, 2, 3):
            eventually(lambda: json.loads(self.fetch("GET", "/v1/status", node=node)[1]).get("settled"))

    def start(self, node):
        flags = [f"--{flag}={ports[node]}" for flag, ports in self.ports.items()]
        peers = ",".join(f"{each}={address}" for each, address in self.ports["listen"].items())
        self.processes[node] = self.spawn(
            [*self.server, f"--node={node}", f"--data={self.folder / str(node)}", f"--peers={peers}", *flags], "is ready on")

    def kill(self, node):
        self.processes[node].kill()
        self.processes[node].wait()

    def url(self, node=1):
        return f"http://{self.ports['http'][node]}"

    def connect(self, method, target, body=None, node=1, headers=None):
        headers = dict(headers or {})
        if self.login:
            headers["Authorization"] = "Basic " + base64.b64encode(self.login.encode()).decode()
        connection = http.client.HTTPConnection(self.ports["http"][node], timeout=90)
        connection.request(method, target, body, headers)
        return connection

    def fetch(self, *arguments, **options):
        connection = self.connect(*arguments, **options)
        response = connection.getresponse()
        result = response.status, response.read()
        connection.close()
        return result

    def validate(self, value, schema):
        jsonschema.Draft202012Validator(schema | {"components": self.description["components"]}).validate(value)

    def call(self, method, path, body=None, status=200, node=1, headers=None, **query):
        """Gives the reply, which must have this status. A body that is not bytes is sent as JSON."""
        operation = next(methods[method.lower()] for pattern, methods in self.description["paths"].items()
                         if method.lower() in methods and re.fullmatch(re.sub(r"{\w+}", "[^/]+", pattern), "/v1/" + path))
        if isinstance(body, dict):
            content = operation["requestBody"].get("content")
            if content:
                self.validate(body, content["application/json"]["schema"])
            body = json.dumps(body).encode()
        got, text = self.fetch(method, f"/v1/{path}?{urllib.parse.urlencode(query, doseq=True)}", body, node, headers)
        self.assertEqual(got, status, text)
        reply = json.loads(text)
        if status == 200:
            self.validate(reply, operation["responses"]["200"]["content"]["application/json"]["schema"])
            self.succeeded.add(operation["operationId"])
        else:
            self.validate(reply["error"], {"$ref": "#/components/schemas/Error"})
        return reply

    def add_mqtt_session(self, client):
        port = self.ports["mqtt"][1].split(":")[1]
        self.run_program("mosquitto_sub", "-p", port, "-i", client, "-c", "-q", "1", "-t", "alarms/#", "-E")
        self.run_program("mosquitto_pub", "-p", port, "-q", "1", "-r", "-t", "alarms/door", "-m", "open")

    def add_kafka_group(self, group, topic):
        self.run_program("kcat", "-b", self.ports["kafka"][1], "-G", group, topic, "-o", "beginning", "-c", "1")
