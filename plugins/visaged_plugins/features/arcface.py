"""Any ArcFace-style ONNX file of the operator's: an aligned face in, one vector out."""

import hashlib
from typing import Literal

import cv2
import numpy as np
import onnx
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
        # Both default to 127.5, or to 0 and 1 for a model that normalises its input itself.
        mean: float | None = None
        deviation: float | None = Field(None, gt=0)

    calibration: Calibration | None = None  # nothing is known of its errors

    def __init__(self, options: Options, context: ModelContext) -> None:
        if not options.path.is_file():
            raise ModelError(f"features.path: {options.path} is not a file")
        graph = options.path.read_bytes()
        self._network = Network(graph, context.provider)
        mean, deviation = (0.0, 1.0) if _normalises_itself(graph) else (127.5, 127.5)
        self._mean = mean if options.mean is None else options.mean
        self._deviation = options.deviation or deviation
        self._colours = options.colours
        applied = options.model_copy(update={"mean": self._mean, "deviation": self._deviation})
        identity = hashlib.sha256(graph + applied.model_dump_json(exclude={"path"}).encode())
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
        pixels = cv2.resize(crop, self._size)[:, :, :: -1 if self._colours == "rgb" else 1]
        levels = (pixels.astype(np.float32) - self._mean) / self._deviation
        batch = levels.transpose(2, 0, 1)[None] if self._planar else levels[None]
        return self._network(np.ascontiguousarray(batch, np.float32)).ravel()


def _normalises_itself(model: bytes) -> bool:
    """Whether it shifts and scales its input before the first layer, as exports from MXNet do."""
    graph = onnx.load_from_string(model).graph
    weights = {each.name for each in graph.initializer}
    # Some exports list their weights as inputs too, after the picture.
    pixels = next(each.name for each in graph.input if each.name not in weights)
    steps = set()
    for node in graph.node:
        if pixels in node.input and node.op_type in ("Identity", "Cast", "Transpose", "Sub", "Mul", "Div"):
            pixels = node.output[0]
            steps.add(node.op_type)
    return "Sub" in steps and not steps.isdisjoint({"Mul", "Div"})
