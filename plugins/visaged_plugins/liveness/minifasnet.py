"""MiniFASNetV2 (Minivision; Apache-2.0 licence)."""

import numpy as np

from visaged.plugins import ModelContext
from visaged.records import Pixels
from visaged.settings.section import Section
from visaged_plugins.networks.files import MINIFASNET
from visaged_plugins.networks.runtime import prepared

_LIVE = 1  # of its three classes; the others are kinds of attack


class MiniFasNet:
    Options = Section
    enlargement = 2.7
    side = 80

    def __init__(self, options: Section, context: ModelContext) -> None:
        published = MINIFASNET.read(context)

        def prepare() -> bytes:
            from visaged_plugins.networks.graphs import GraphWriter

            writer = GraphWriter()
            writer.copy(published)
            return writer.finished([1, 3, self.side, self.side])

        self._network = prepared("minifasnet-v2-1", prepare, context)

    def score(self, surroundings: Pixels) -> float:
        logits = self._network(np.ascontiguousarray(surroundings.transpose(2, 0, 1)[None], np.float32))[0]
        odds = np.exp(logits - logits.max())
        return float(odds[_LIVE] / odds.sum())
