"""The real daemon, in processes of its own, with a subscriber in plain pyzmq."""

import json
import signal
import subprocess
import threading
from pathlib import Path

import httpx
import msgpack
import zmq
from prometheus_client.parser import text_string_to_metric_families

from tests.servers import PATIENCE, free_port, wait_for


def toml(settings):
    """Tables are written inline, so that the order of keys does not matter."""

    def spelt(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {spelt(each)}" for key, each in value.items()) + "}"
        if isinstance(value, list | tuple):
            return "[" + ", ".join(map(spelt, value)) + "]"
        return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)

    return "".join(f"{key} = {spelt(value)}\n" for key, value in settings.items())


class Daemon:
    """`with Daemon(visaged, cameras=[{"id": "door", "url": ...}]) as daemon:` runs it until the block ends.

    Keywords are settings. It can be entered again, on the same data and ports.
    """

    def __init__(self, visaged, *arguments, env=None, prefix=(), **settings):
        self.visaged = visaged
        self.events = []  # as they were published, with no replay of any that were missed
        self.url = f"http://127.0.0.1:{free_port()}"
        self.events_endpoint, self.requests_endpoint = (f"tcp://127.0.0.1:{free_port()}" for _ in range(2))
        self.config = visaged.data_dir.with_name(f"{visaged.data_dir.name}.toml")
        self._log = self.config.with_suffix(".log")
        self._command = [*prefix, *visaged.command("run", "--config", self.config, *arguments)]
        self._env = env or {}
        self.settings = {}
        self.write_settings(**settings)

    def write_settings(self, **changes):
        self.settings |= changes
        own = {
            "http": {"listen": self.url.removeprefix("http://")},
            "events": {"endpoint": self.events_endpoint, "requests": self.requests_endpoint},
        }
        merged = {table: values | self.settings.get(table, {}) for table, values in own.items()}
        self.config.write_text(toml(self.settings | merged))

    def reload(self, **changes):
        """Changes the settings, and returns once the daemon has taken or refused them."""

        def answers():
            return self.log.count("settings were reloaded") + self.log.count("old settings stay")

        before = answers()
        self.write_settings(**changes)
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: answers() > before, "the reload")

    def __enter__(self):
        self._listening = True
        self._subscriber = threading.Thread(target=self._subscribe, daemon=True)
        self._subscriber.start()
        readies = self.log.count("ready:")
        with self._log.open("a") as log:
            self.process = subprocess.Popen(self._command, env=self.visaged.env | self._env, stderr=log)
        try:
            wait_for(
                lambda: self.process.poll() is not None or self.log.count("ready:") > readies, "readiness"
            )
            assert self.process.poll() is None, self.log
        except BaseException:
            self.process.kill()
            self.__exit__()
            raise
        return self

    def __exit__(self, *failure):
        try:
            self.stop()
        finally:
            self.process.kill()
            self._listening = False
            self._subscriber.join()

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)

    @property
    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    def find(self, type=None, after=0, name=None, **fields):
        """The events so far that have these fields, a `seq` above `after`, and a person of this `name`."""
        wanted = (fields | {"type": type} if type else fields).items()
        return [
            event
            for event in list(self.events)
            if event["seq"] > after
            and wanted <= event.items()
            and name in (None, (event.get("person") or {}).get("name"))
        ]

    def wait(self, type=None, patience=PATIENCE, **fields):
        """The first event that `find` gives, once there is one."""
        try:
            return wait_for(lambda: self.find(type, **fields), f"{type} with {fields}", patience)[0]
        except AssertionError as error:
            raise AssertionError(f"{error}. The daemon's log:\n{self.log}") from None

    @property
    def latest(self):
        return self.events[-1]["seq"] if self.events else 0

    def request(self, **request):
        with zmq.Context.instance().socket(zmq.REQ) as client:
            client.linger, client.rcvtimeo = 0, PATIENCE * 1000
            client.connect(self.requests_endpoint)
            client.send(msgpack.packb(request))
            return msgpack.unpackb(client.recv())

    def get(self, path, **options):
        with httpx.Client(trust_env=False, verify=False, timeout=PATIENCE) as client:
            return client.get(self.url + path, **options)

    def api(self, path):
        """As `get`, with the console's token."""
        token = (self.visaged.data_dir / "console.token").read_text().strip()
        return self.get(path, headers={"Authorization": f"Bearer {token}"})

    def samples(self):
        families = text_string_to_metric_families(self.get("/metrics").text)
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        """The sum of the series of `visaged_NAME` that have these labels, or None if there are none."""
        values = [
            sample.value
            for sample in self.samples()
            if sample.name == f"visaged_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def children(self, role=""):
        """The pids of its "worker" processes, its job runner ("side"), or both. None takes any child."""
        modules = {None: "", "": "visaged.", "worker": "visaged.worker", "side": "visaged.jobs"}
        pids = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                parent = int((process / "stat").read_text().rpartition(")")[2].split()[1])
                if parent == self.process.pid and modules[role] in (process / "cmdline").read_text():
                    pids.append(int(process.name))
            except OSError:
                continue  # it has ended
        return sorted(pids)

    def _subscribe(self):
        with zmq.Context.instance().socket(zmq.SUB) as subscriber:
            subscriber.linger, subscriber.reconnect_ivl = 0, 20
            subscriber.subscribe(b"")
            subscriber.connect(self.events_endpoint)
            while subscriber.poll(100) or self._listening:
                while subscriber.poll(0):
                    self.events.append(msgpack.unpackb(subscriber.recv_multipart()[1]))
