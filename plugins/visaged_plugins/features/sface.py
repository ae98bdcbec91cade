"""SFace (Zhong, Deng, Hu, Zhao, Li and Wen; Apache-2.0 licence), as published by OpenCV."""

from pathlib import Path

import numpy as np

from visaged.plugins import ModelContext
from visaged.recognition.calibration import Calibration
from visaged.records import Floats, Pixels
from visaged.settings.section import Section
from visaged_plugins.networks.files import SFACE
from visaged_plugins.networks.runtime import prepared


class SFace:
    class Options(Section):
        int8: bool = True

    def __init__(self, options: Options, context: ModelContext) -> None:
        published = SFACE.read(context)

        def prepare() -> bytes:
            from visaged_plugins.networks.sface_graph import rewritten

            return rewritten(published, options.int8)

        self.name = "sface-1-int8" if options.int8 else "sface-1"
        self.calibration: Calibration | None = Calibration.read(Path(__file__).with_suffix(".json"))
        self._network = prepared(self.name, prepare, context)

    def extract(self, crop: Pixels) -> Floats:
        rgb_planes = crop.transpose(2, 0, 1)[None, ::-1]
        return self._network(np.ascontiguousarray(rgb_planes, np.float32)).ravel()
