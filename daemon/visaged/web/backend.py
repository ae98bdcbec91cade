"""All that the web layer may use of the running daemon. Any thread may call any of it."""

from collections.abc import Callable
from functools import partial

from visaged.settings.root import Settings
from visaged.supervisor.forgetting import rename
from visaged.supervisor.metrics import exposition, missing_models
from visaged.supervisor.supervisor import Supervisor
from visaged.web.access import Token


class Backend:
    def __init__(self, supervisor: Supervisor) -> None:
        self.settings: Callable[[], Settings] = lambda: supervisor.settings  # a reload replaces them
        self.token = Token(supervisor.settings.data_dir)
        self.faults = supervisor.faults
        self.missing_models = partial(missing_models, supervisor)
        self.metrics = partial(exposition, supervisor)
        self.submit = supervisor.job_client.submit

        self.camera = supervisor.camera
        self.camera_health = supervisor.health.cameras
        self.frame = supervisor.frame
        self.view = supervisor.view
        self.regions_version = supervisor.regions.version
        self.has_drawn_regions = supervisor.regions.is_drawn
        self.set_regions = supervisor.set_regions

        self.gallery = supervisor.gallery
        self.workers_have = supervisor.workers.have
        self.rename = partial(rename, supervisor.settings.data_dir)
        self.forget = supervisor.forgetter.forget

        self.journal = supervisor.publisher.journal
        self.correct = supervisor.corrector.correct
        self.listen = supervisor.publisher.listen
        self.latest_seq: Callable[[], int] = lambda: supervisor.publisher.statistics().seq

        self.evidence = supervisor.evidence
        self.keeping = supervisor.keeping
        self.set_keeping = supervisor.set_keeping
        self.links = supervisor.publisher.links
