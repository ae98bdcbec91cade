"""ONNX Runtime, on one thread and without telemetry."""

import hashlib
import os
from collections.abc import Callable

from visaged.errors import ModelError, SettingsError
from visaged.files import atomic_write
from visaged.plugins import ModelContext
from visaged.records import Floats

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
import onnxruntime


class Network:
    """A graph with one input and one output."""

    def __init__(self, graph: bytes, provider: str) -> None:
        available = onnxruntime.get_available_providers()
        if provider not in available:
            raise SettingsError(f"provider: this ONNX Runtime has no {provider}, only {', '.join(available)}")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # it would keep a plan for every input size ever seen
        try:
            self._session = onnxruntime.InferenceSession(graph, options, providers=[provider])
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise ModelError(f"ONNX Runtime cannot load the model: {error}") from error
        self.input = self._session.get_inputs()[0]

    def __call__(self, batch: Floats) -> Floats:
        output: Floats = self._session.run(None, {self.input.name: batch})[0]
        return output


def prepared(name: str, prepare: Callable[[], bytes], context: ModelContext) -> Network:
    """The graph that `prepare` makes, cached under a name that must change whenever the graph would."""
    for path in context.cache.glob(f"graphs/{name}.*.onnx"):
        graph = path.read_bytes()
        if path.name == _file_name(name, graph):
            return Network(graph, context.provider)
    graph = prepare()
    with atomic_write(context.cache / "graphs" / _file_name(name, graph)) as file:
        file.write(graph)
    return Network(graph, context.provider)


def _file_name(name: str, graph: bytes) -> str:
    """Holds the content's hash: a damaged graph might still load, and then match the wrong people."""
    return f"{name}.{hashlib.sha256(graph).hexdigest()[:16]}.onnx"
