"""MiniFASNetV2 (Minivision; Apache-2.0 licence)."""

import numpy as np

from visaged.plugins import ModelContext
from visaged.records import Pixels
from visaged.settings.section import Section
from visaged_plugins.networks.files import MINIFASNET
from visaged_plugins.networks.runtime import Network

_LIVE = 1  # of its three classes; the others are kinds of attack


class MiniFasNet:
    Options = Section
    enlargement = 2.7
    side = 80

    def __init__(self, options: Section, context: ModelContext) -> None:
        self._network = Network(MINIFASNET.read(context), context.provider)

    def score(self, surroundings: Pixels) -> float:
        logits = self._network(np.ascontiguousarray(surroundings.transpose(2, 0, 1)[None], np.float32))[0]
        odds = np.exp(logits - logits.max())
        return float(odds[_LIVE] / odds.sum())
