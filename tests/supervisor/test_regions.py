import pytest

from visaged.errors import StorageError
from visaged.settings.camera import CameraSettings, Regions
from visaged.supervisor.regions import DrawnRegions

TRIANGLE = ((0, 0), (1, 0), (1, 1))


def test_drawn_regions_outlast_a_restart_until_they_are_withdrawn(tmp_path):
    camera = CameraSettings(id="door", url="rtsp://camera", zones=[TRIANGLE])
    DrawnRegions(tmp_path).replace("door", Regions(masks=[TRIANGLE]))
    drawn = DrawnRegions(tmp_path).applied_to(camera)
    assert (drawn.zones, drawn.masks) == ((), (TRIANGLE,))
    assert drawn.connects_like(camera)
    DrawnRegions(tmp_path).replace("door", None)
    assert DrawnRegions(tmp_path).applied_to(camera) == camera


def test_a_damaged_file_of_regions_is_not_taken_for_none(tmp_path):
    (tmp_path / "regions.json").write_text("{")
    with pytest.raises(StorageError, match=r"regions\.json is damaged"):
        DrawnRegions(tmp_path)
