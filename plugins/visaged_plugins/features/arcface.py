"""Any ArcFace-style ONNX file of the operator's: an aligned face in, one vector out."""

import hashlib
from typing import Literal

import cv2
import numpy as np
from pydantic import Field

from visaged.errors import ModelError
from visaged.plugins import ModelContext
from visaged.recognition.calibration import Calibration
from visaged.records import CROP_SIDE, Floats, Pixels
from visaged.settings.section import Location, Section
from visaged_plugins.networks.runtime import Network


class ArcFace:
    class Options(Section):
        path: Location
        colours: Literal["rgb", "bgr"] = "rgb"
        mean: float = 127.5
        deviation: float = Field(127.5, gt=0)

    calibration: Calibration | None = None  # nothing is known of its errors

    def __init__(self, options: Options, context: ModelContext) -> None:
        if not options.path.is_file():
            raise ModelError(f"features.path: {options.path} is not a file")
        graph = options.path.read_bytes()
        self._options = options
        self._network = Network(graph, context.provider)
        identity = hashlib.sha256(graph + options.model_dump_json(exclude={"path"}).encode())
        self.name = f"arcface-{identity.hexdigest()[:16]}"

        source = self._network.input
        shape = source.shape[1:]
        if source.type != "tensor(float)" or len(shape) != 3 or 3 not in (shape[0], shape[2]):
            raise ModelError(
                f"{options.path} takes {source.type} {source.shape}, not a colour picture in floats"
            )
        self._planar = shape[0] == 3
        height, width = (side if isinstance(side, int) else CROP_SIDE for side in shape[self._planar :][:2])
        self._size = width, height

    def extract(self, crop: Pixels) -> Floats:
        options = self._options
        pixels = cv2.resize(crop, self._size)[:, :, :: -1 if options.colours == "rgb" else 1]
        levels = (pixels.astype(np.float32) - options.mean) / options.deviation
        batch = levels.transpose(2, 0, 1)[None] if self._planar else levels[None]
        return self._network(np.ascontiguousarray(batch, np.float32)).ravel()
