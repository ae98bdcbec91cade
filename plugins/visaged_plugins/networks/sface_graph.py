"""SFace, rewritten for speed: a chain of convolution, batch norm and PRelu, then one dense layer."""

import numpy as np
import onnx

from visaged.records import CROP_SIDE, Floats
from visaged_plugins.networks.graphs import GraphWriter, attributes, unpacked

# Below this width, a layer has too many pixels for its work to repay their conversion to 8 bits.
_INT8_CHANNELS = 256
# Seven bits: without VNNI, x86 adds pairs of products in 16 bits, which eight would overflow.
_WEIGHT_LEVELS = 63


def rewritten(published: bytes, int8: bool) -> bytes:
    nodes, constants = unpacked(published)
    convolutions, norms, prelus, (dense,) = (
        [node for node in nodes if node.op_type == kind]
        for kind in ("Conv", "BatchNormalization", "PRelu", "Gemm")
    )

    def affine(norm: onnx.NodeProto) -> tuple[Floats, Floats]:
        gamma, beta, mean, variance = (constants[name] for name in norm.input[1:])
        scale = gamma / np.sqrt(variance + attributes(norm)["epsilon"])
        return scale, beta - mean * scale

    writer = GraphWriter()
    flow = writer.add("Sub", writer.INPUT, constants["scalar_op1"])
    owed = constants["scalar_op2"]  # a factor for each channel, which the next layer's weights take in
    for convolution, norm, prelu in zip(convolutions, norms, prelus, strict=False):
        layout = attributes(convolution)
        scale, bias = affine(norm)
        owed = owed.reshape((-1, 1, 1, 1) if layout["group"] > 1 else (1, -1, 1, 1))
        weights = constants[convolution.input[1]] * scale[:, None, None, None] * owed
        if int8 and weights.shape[1] >= _INT8_CHANNELS:
            flow = writer.add("Transpose", flow, perm=[0, 2, 3, 1])
            flow = _int8_product(writer, flow, weights[:, :, 0, 0], bias)
            flow = writer.add("Transpose", flow, perm=[0, 3, 1, 2])
        else:
            flow = writer.add("Conv", flow, weights, bias, **layout)
        # ONNX Runtime's PRelu is not vectorised, but prelu(x) = (1 - a) * (relu(x) + x * a / (1 - a)).
        slopes = constants[prelu.input[1]].ravel()
        owed = 1 - slopes
        leak = writer.add("Conv", flow, (slopes / owed)[:, None, None, None], group=len(slopes))
        flow = writer.add("Add", leak, writer.add("Relu", flow))

    (scale_in, bias_in), (scale_out, bias_out) = affine(norms[-2]), affine(norms[-1])
    weights, bias = (constants[name] for name in dense.input[1:])
    pixels = weights.shape[1] // len(owed)
    bias = (weights @ bias_in.repeat(pixels) + bias) * scale_out + bias_out
    weights = weights * (scale_in * owed).repeat(pixels) * scale_out[:, None]
    flow = writer.add("Flatten", flow)
    if int8:
        _int8_product(writer, flow, weights, bias)
    else:
        writer.add("Gemm", flow, weights, bias, transB=1)
    return writer.finished([1, 3, CROP_SIDE, CROP_SIDE])


def _int8_product(writer: GraphWriter, flow: str, weights: Floats, bias: Floats) -> str:
    steps = np.abs(weights).max(axis=1) / _WEIGHT_LEVELS + np.float32(1e-12)
    levels = np.round(weights.T / steps).astype(np.int8)
    zeros = np.zeros(len(steps), np.int8)
    return writer.add("DynamicQuantizeMatMul", flow, levels, steps, zeros, bias, domain="com.microsoft")
