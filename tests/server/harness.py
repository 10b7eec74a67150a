"""A real server on loopback, around a model that a test can hold still or break."""

import http.client
import json
import os
import shutil
import threading
import time

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from grideguard.server.process import Server, listen
from grideguard.server.service import Service
from grideguard.server.settings import Settings

PATIENCE = 240  # seconds; reached only by a test that is failing


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)


def program(name, variable):
    """A program's path. Without it the test skips, or fails if REQUIRE_PROGRAMS is set."""
    path = shutil.which(os.environ.get(variable) or name)
    if path is None:
        missing(f"{name} is not on PATH, and {variable} does not name it")
    return path


def missing(reason):
    (pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip)(reason)


class Model:
    """A screener that records its forward passes, waits at `gate`, and calls `before` ahead of each."""

    def __init__(self, screener):
        self._screener = screener
        self.passes = []
        self.gate = threading.Event()
        self.gate.set()
        self.before = lambda windows: None

    def __getattr__(self, name):
        return getattr(self._screener, name)

    def measure(self, windows):
        self.passes.append([len(window) for window in windows])
        self.gate.wait(PATIENCE)
        self.before(windows)
        return self._screener.measure(windows)


class Replica:
    def __init__(self, screener, loading=False, **settings):
        self.model = Model(screener)
        self.finish_loading = threading.Event()
        self.service = Service(Settings(**settings), self._load if screener else None)
        self.server = Server(self.service)
        listener = listen("127.0.0.1", 0)
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False, verify=False)
        self.get = self.client.get
        self.thread = threading.Thread(target=self.server.run, args=([listener],), daemon=True)
        self._connections = []
        self.service.scheduler.start()
        self.thread.start()
        if not loading:
            self.finish_loading.set()
            self.service.scheduler.loaded.result(PATIENCE)

    def _load(self):
        self.finish_loading.wait(PATIENCE)
        return self.model

    def post(self, path, body, **options):
        return self.client.post(path, content=json.dumps(body), **options)

    def screen(self, prompt, **options):
        return self.post("/screen", {"prompt": prompt}, **options)

    def connect(self):
        self._connections.append(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE))
        return self._connections[-1]

    def send(self, body, path="/screen"):
        """Start a request without waiting for its reply, which `answer` reads."""
        connection = self.connect()
        connection.request("POST", path, json.dumps({"prompt": body} if isinstance(body, str) else body))
        return connection

    def hold(self, body="Hold the model."):
        """Start a request, and keep the model inside its first forward pass until the gate opens."""
        self.model.gate.clear()
        passes = len(self.model.passes)
        connection = self.send(body)
        until(lambda: len(self.model.passes) > passes)
        return connection

    def enqueue(self, body):
        queued = self.queued()
        connection = self.send(body)
        until(lambda: self.queued() > queued)
        return connection

    def queued(self):
        return self.service.scheduler.queued_tokens

    def metrics(self):
        families = text_string_to_metric_families(self.get("/metrics").text)
        return {(s.name, *sorted(s.labels.items())): s.value for f in families for s in f.samples}

    def metric(self, name, **labels):
        return self.metrics()[f"grideguard_{name}", *sorted(labels.items())]

    def close(self):
        self.finish_loading.set()
        self.model.gate.set()
        for connection in (self.client, *self._connections):
            connection.close()
        self.server.should_exit = True
        self.service.scheduler.stop(PATIENCE)


def answer(connection):
    reply = connection.getresponse()
    return httpx.Response(reply.status, headers=reply.getheaders(), content=reply.read())


def failure(reply):
    """The status and code of a reply that must be in the error envelope."""
    assert reply.json().keys() == {"error"}
    assert reply.json()["error"].keys() == {"code", "message"}
    return reply.status_code, reply.json()["error"]["code"]


def user(content):
    return {"role": "user", "content": content}
