"""A publisher in a process that can be killed, or kept from writing."""

import json
import resource
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

EMITTER = """
import json, sys
from dataclasses import asdict
from tests.events.support import ONE, publisher_in

with publisher_in(sys.argv[1], **json.loads(sys.argv[2])) as publisher:
    print(json.dumps(publisher.endpoints), flush=True)
    for line in sys.stdin:
        print(json.dumps(eval(line), default=asdict), flush=True)
"""


class Emitter:
    def __init__(self, process):
        self.process = process
        self.endpoints = self.read()

    def send(self, *lines):
        print(*lines, sep="\n", file=self.process.stdin, flush=True)

    def read(self):
        return json.loads(self.process.stdout.readline())

    def __call__(self, line):
        self.send(line)
        return self.read()

    def emit(self, event):
        return self(f"publisher.emit({event})")

    def limit_files_to(self, size):
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@contextmanager
def killed_afterwards(data_dir, **settings):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-c", EMITTER, data_dir, json.dumps(settings)]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **pipes) as process:
        try:
            emitter = Emitter(process)
            yield emitter
        finally:
            process.kill()
        emitter.log = process.stderr.read()
