"""On a worker's PYTHONPATH, it notes each event in the file VISAGED_TAP, just before it is sent."""

import json
import os
import sys
import time

if "visaged.worker.worker" in sys.orig_argv:
    from visaged.processes.child import Parent
    from visaged.processes.messages import Reported

    _send, _file = Parent.send, os.open(os.environ["VISAGED_TAP"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    _parent = os.getppid()

    def _noting(parent: Parent, message: object) -> None:
        if isinstance(message, Reported):
            os.write(
                _file, f"{json.dumps(message.event | {'sent': time.time(), 'parent': _parent})}\n".encode()
            )
        _send(parent, message)

    Parent.send = _noting
