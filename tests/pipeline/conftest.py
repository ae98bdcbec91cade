import pytest

from visaged.evaluation.calibrating import enrolled_from
from visaged.recognition.gallery_index import GalleryIndex
from visaged.settings.recognition import RecognitionSettings


@pytest.fixture(scope="module")
def gallery_index(engine, faces):
    settings = RecognitionSettings()
    files = [(f"s{number}", picture) for number in range(3) for picture in faces[number][:3]]
    people = enrolled_from(files, engine, settings)
    return GalleryIndex.fit(people, engine.calibration, settings.false_name_rate)
