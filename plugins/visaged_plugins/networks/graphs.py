"""Reading a published ONNX graph, and writing a faster one."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def unpacked(published: bytes) -> tuple[list[onnx.NodeProto], dict[str, NDArray[Any]]]:
    """A graph's nodes and constants, with its block-quantised weights expanded once and for all."""
    graph = onnx.load_from_string(published).graph
    constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    nodes = []
    for node in graph.node:
        inputs = [constants.get(name) for name in node.input]
        match node.op_type, inputs:
            case "DequantizeLinear", [np.ndarray() as levels, np.ndarray() as step, np.ndarray() as zero]:
                block = attributes(node)
                step, zero = (each.repeat(block["block_size"], block["axis"]) for each in (step, zero))
                constants[node.output[0]] = (levels.astype(np.float32) - zero) * step
            case "Reshape", [np.ndarray() as weights, np.ndarray() as shape]:
                constants[node.output[0]] = weights.reshape(shape)
            case _:
                nodes.append(node)
    return nodes, constants


def of_any_size(published: bytes) -> bytes:
    """A fully convolutional graph, without the one picture size that its export declares."""
    model = onnx.load_from_string(published)
    model.graph.input[0].type.tensor_type.ClearField("shape")
    model.graph.output[0].type.tensor_type.ClearField("shape")
    del model.graph.value_info[:]
    return bytes(model.SerializeToString())


class GraphWriter:
    INPUT = "pixels"

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str | NDArray[Any], **options: Any) -> str:
        """Adds a node whose inputs are earlier outputs or constants, and returns the name of its output."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **options))
        return output

    def copy(self, published: bytes) -> dict[str, str]:
        """Adds a whole graph whose input is called "input". Returns the new name of each of its values."""
        nodes, constants = unpacked(published)
        renamed = {"input": self.INPUT}
        for node in nodes:
            inputs = [constants[name] if name in constants else renamed[name] for name in node.input]
            if node.op_type == "PRelu":  # ONNX Runtime's is not vectorised, and these four steps are
                flow, slopes = inputs
                leak = self.add("Mul", self.add("Min", flow, np.zeros((), np.float32)), slopes)
                renamed[node.output[0]] = self.add("Add", self.add("Relu", flow), leak)
            else:
                renamed[node.output[0]] = self.add(node.op_type, *inputs, **attributes(node))
        return renamed

    def finished(self, input_shape: list[int | str]) -> bytes:
        source = helper.make_tensor_value_info(self.INPUT, onnx.TensorProto.FLOAT, input_shape)
        result = helper.make_tensor_value_info(self._nodes[-1].output[0], onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "prepared", [source], [result], self._constants)
        operator_sets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=operator_sets, ir_version=9)
        return bytes(model.SerializeToString())

    def _constant(self, value: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(value, f"constant_{len(self._constants)}"))
        return self._constants[-1].name
