"""YuNet, rewritten to take a picture of any size and to give one table."""

from visaged_plugins.networks.graphs import GraphWriter


def rewritten(published: bytes, strides: tuple[int, ...]) -> bytes:
    """The output has a row for each cell of each stride: class, object, box (4) and landmarks (10)."""
    writer = GraphWriter()
    renamed = writer.copy(published)
    levels = [
        writer.add("Concat", *(renamed[f"{head}_{stride}"] for head in ("cls", "obj", "bbox", "kps")), axis=2)
        for stride in strides
    ]
    writer.add("Concat", *levels, axis=1)
    return writer.finished([1, 3, "height", "width"])
