from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

from visaged.capture.pixels import Still
from visaged.detection.alignment import TEMPLATE, portrait_of
from visaged.detection.photo_faces import faces_in
from visaged.errors import ModelError, SettingsError
from visaged.plugins import ModelContext
from visaged.recognition.vectors import unit
from visaged_plugins.detectors import yunet
from visaged_plugins.features import sface
from visaged_plugins.features.arcface import ArcFace
from visaged_plugins.networks.files import SFACE, YUNET
from visaged_plugins.networks.graphs import GraphWriter
from visaged_plugins.networks.runtime import Network

CPU = "CPUExecutionProvider"


@pytest.fixture(scope="module")
def portrait():
    return cv2.imread(Path(find_spec("skimage").origin).parent / "data" / "astronaut.png")


@pytest.mark.parametrize("size", [(512, 512), (320, 224), (96, 128)])
def test_yunet_agrees_with_opencv(engine, models, portrait, size):
    image = cv2.resize(portrait, size)
    (expected,) = cv2.FaceDetectorYN.create(str(models / YUNET.name), "", size, 0.6).detect(image)[1]
    found = engine.detector.detect(image)[0]
    assert [*found.box, *found.landmarks.ravel(), found.score] == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(("int8", "least_cosine"), [(False, 0.99999), (True, 0.99)])
def test_the_rewritten_sface_agrees_with_the_published_graph(
    engine, models, portrait, tmp_path, int8, least_cosine
):
    crop = faces_in(portrait, engine.detector)[0].crop
    published = onnx.load(models / SFACE.name)
    del published.graph.input[1:]  # it lists its weights as inputs too
    expected = Network(published.SerializeToString(), CPU)(cv2.dnn.blobFromImage(crop, swapRB=True)).ravel()
    found = sface.SFace(sface.SFace.Options(int8=int8), ModelContext(models, tmp_path, CPU)).extract(crop)
    assert unit(found) @ unit(expected) > least_cosine
    assert np.linalg.norm(found) == pytest.approx(np.linalg.norm(expected), rel=0.03)


def test_a_copied_graph_has_no_prelu_and_gives_the_same_numbers():
    writer, slopes = GraphWriter(), np.array([-0.5, 0.25, 1.5], np.float32).reshape(3, 1, 1)
    writer.INPUT = "input"
    writer.add("PRelu", "input", slopes)
    published, copy = writer.finished([1, 3, 4, 4]), GraphWriter()
    copy.copy(published)
    copied, pixels = copy.finished([1, 3, 4, 4]), np.linspace(-9, 9, 48, dtype=np.float32)
    batch = np.random.default_rng(1).permutation(pixels).reshape(1, 3, 4, 4)
    assert b"PRelu" not in copied
    assert (Network(copied, CPU)(batch) == Network(published, CPU)(batch)).all()


@pytest.mark.parametrize("scale", [0.5, 1, 4])
def test_alignment_agrees_with_opencvs_least_squares(engine, portrait, scale):
    image = cv2.resize(cv2.GaussianBlur(portrait, (0, 0), 1.5), None, fx=scale, fy=scale)
    landmarks = engine.detector.detect(portrait)[0].landmarks * scale
    template = np.column_stack([TEMPLATE.real, TEMPLATE.imag])
    matrix, _ = cv2.estimateAffinePartial2D(landmarks, template, ransacReprojThreshold=1000)
    expected = cv2.warpAffine(image, matrix, (160, 160), borderMode=cv2.BORDER_REPLICATE)
    assert np.abs(portrait_of(Still(image), landmarks).astype(int) - expected).mean() < 1


def arcface(path, **options):
    return ArcFace(ArcFace.Options(path=path, **options), ModelContext(None, path.parent, CPU))


def test_arcface_gives_raw_pixels_to_a_real_export_from_mxnet(engine, models, portrait, tmp_path):
    crop = faces_in(portrait, engine.detector)[0].crop
    published = onnx.load(models / SFACE.name)
    del published.graph.input[1:]
    onnx.save(published, tmp_path / "own.onnx")
    assert unit(arcface(tmp_path / "own.onnx").extract(crop)) @ unit(engine.extractor.extract(crop)) > 0.99


@pytest.mark.parametrize(
    ("steps", "options", "white"),
    [
        ("Abs", {}, 1),
        ("Identity Sub Mul", {}, (255 - 2) * 2),
        ("Sub Div", {}, (255 - 2) / 2),
        ("Abs Sub Mul", {}, (1 - 2) * 2),  # arithmetic after the first layer is no normalisation
        ("Sub Mul", {"mean": 55, "deviation": 100}, 0),
        ("Abs", {"mean": 0}, 2),
    ],
)
def test_arcface_normalises_once(tmp_path, steps, options, white):
    writer, value = GraphWriter(), GraphWriter.INPUT
    for step in steps.split():
        value = writer.add(step, value, *[np.array(2, np.float32)] * (step in ("Sub", "Mul", "Div")))
    (tmp_path / "own.onnx").write_bytes(writer.finished([1, 3, 2, 2]))
    features = arcface(tmp_path / "own.onnx", **options)
    assert features.extract(np.full((112, 112, 3), 255, np.uint8)).tolist() == [white] * 12
    # Cached features and calibrations go by the name, so it follows the values applied.
    same = arcface(tmp_path / "own.onnx", mean=127.5, deviation=127.5).name == features.name
    assert same == (steps.startswith("Abs") and not options)


def test_a_missing_or_damaged_file_is_named(tmp_path):
    context = ModelContext(tmp_path, tmp_path, CPU)
    with pytest.raises(ModelError, match=f"holds no {YUNET.name}"):
        YUNET.read(context)
    (tmp_path / YUNET.name).write_bytes(b"half a file")
    with pytest.raises(ModelError, match=f"{YUNET.name} is damaged"):
        YUNET.read(context)


def test_a_damaged_prepared_graph_is_made_again(models, tmp_path, portrait):
    context = ModelContext(models, tmp_path, CPU)
    before = yunet.YuNet(None, context).detect(portrait)[0]
    (graph,) = tmp_path.glob("graphs/*.onnx")
    graph.write_bytes(graph.read_bytes()[:5000])
    assert yunet.YuNet(None, context).detect(portrait)[0].box == before.box


def test_an_absent_provider_is_refused(models, tmp_path):
    with pytest.raises(SettingsError, match=f"no AbacusExecutionProvider, only .*{CPU}"):
        yunet.YuNet(None, ModelContext(models, tmp_path, "AbacusExecutionProvider"))
