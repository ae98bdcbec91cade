import pytest

from visaged.gallery.store import Gallery
from visaged.settings.root import Settings


@pytest.fixture
def gallery(visaged):
    """The same one that the `visaged` fixture's commands use."""
    with Gallery(visaged.data_dir) as opened:
        yield opened


@pytest.fixture
def settings(visaged):
    return Settings(data_dir=visaged.data_dir, models=visaged.models)


@pytest.fixture
def enrol(gallery, engine, settings):
    from visaged.enrolment.enrolment import Enrolment
    from visaged.enrolment.inputs import files_in

    def enrol(name, *paths, **options):
        return Enrolment(gallery, engine, settings).enrol(name, files_in(paths), **options)

    return enrol
