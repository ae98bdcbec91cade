"""See `tapped` in ../machines.py. An event is noted just before it leaves its capture worker."""

import json
import os
import sys
import time

if _skew := float(os.environ["TAP_SKEW"]):
    _time = time.time
    time.time = lambda: _time() + _skew

if "visaged.worker.worker" in sys.orig_argv:
    from visaged.processes.child import Parent
    from visaged.processes.messages import Reported

    _send, _file = Parent.send, os.open(os.environ["TAP_FILE"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    _parent = os.getppid()

    def _noting(parent: Parent, message: object) -> None:
        if isinstance(message, Reported):
            os.write(
                _file, f"{json.dumps(message.event | {'sent': time.time(), 'parent': _parent})}\n".encode()
            )
        _send(parent, message)

    Parent.send = _noting
