from pathlib import Path

import pytest

from tests.commands import Visaged

SHARED = Path(__file__).parents[3] / "shared"


@pytest.fixture(scope="session")
def data():
    if not SHARED.is_dir():
        pytest.fail("../shared, which holds the footage and all four models, is absent")
    return SHARED / "data"


@pytest.fixture(scope="session")
def enrolled(data, tmp_path_factory):
    """Makes a command line with all four models, and a gallery of its own from `{name: [path, ...]}`."""
    from visaged.engine import load_engine
    from visaged.enrolment.enrolment import Enrolment
    from visaged.enrolment.inputs import files_in
    from visaged.gallery.store import Gallery
    from visaged.settings.root import Settings

    engine = load_engine(Settings(models=SHARED / "models"), optional=())

    def enrolled(people):
        folder = tmp_path_factory.mktemp("footage") / "data"
        with Gallery(folder) as gallery:
            enrolment = Enrolment(gallery, engine, Settings(data_dir=folder))
            for name, paths in people.items():
                enrolment.enrol(name, files_in(list(paths)))
            assert gallery.count() == len(people)
        return Visaged(folder, SHARED / "models")

    return enrolled
