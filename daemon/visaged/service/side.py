"""The side process, where checks, uploads and refits run without delaying the streams."""

import os
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

from visaged.service.child import HEARTBEAT_SECONDS, Parent, Question, run_child
from visaged.service.messages import Advance, Errand, Lane
from visaged.service.workshop import Workshop
from visaged.settings.root import Settings


class Side:
    def __init__(self, parent: Parent) -> None:
        self._parent = parent
        self._lanes = {lane: ThreadPoolExecutor(1, lane) for lane in get_args(Lane)}
        self._workshop: Workshop | None = None

    def receive(self, message: object) -> None:
        match message:
            case Settings() if self._workshop:
                self._workshop.settings = message
            case Settings():
                self._workshop = Workshop(message, lambda *advance: self._parent.send(Advance(*advance)))
            case Question(subject=Errand(lane, job)):
                self._lanes[lane].submit(
                    self._parent.answer, message, lambda: pickle.loads(job)(self._workshop)
                )


def main(parent: Parent) -> None:
    os.nice(5)  # when cores are short, the cameras come first
    parent.listen(Side(parent).receive)
    while True:
        parent.send(None)
        time.sleep(HEARTBEAT_SECONDS)


if __name__ == "__main__":
    run_child(main)
