"""YuNet, rewritten to take a picture of any size and to give one table."""

from visaged_plugins.networks.graphs import GraphWriter, attributes, unpacked


def rewritten(published: bytes, strides: tuple[int, ...]) -> bytes:
    """The output has a row for each cell of each stride: class, object, box (4) and landmarks (10)."""
    nodes, constants = unpacked(published)
    writer = GraphWriter()
    renamed = {"input": writer.INPUT}
    for node in nodes:
        inputs = (constants[name] if name in constants else renamed[name] for name in node.input)
        renamed[node.output[0]] = writer.add(node.op_type, *inputs, **attributes(node))
    levels = [
        writer.add("Concat", *(renamed[f"{head}_{stride}"] for head in ("cls", "obj", "bbox", "kps")), axis=2)
        for stride in strides
    ]
    writer.add("Concat", *levels, axis=1)
    return writer.finished([1, 3, "height", "width"])
