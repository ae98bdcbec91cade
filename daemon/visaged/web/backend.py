"""All that the web layer may use of the running daemon. Any thread may call any of it."""

from collections.abc import Callable
from functools import partial

from visaged.access.recorder import Recorder
from visaged.access.sessions import Sessions
from visaged.access.tokens import Tokens
from visaged.settings.root import Settings
from visaged.supervisor.editing import edit, merge
from visaged.supervisor.metrics import exposition, missing_models
from visaged.supervisor.setup_editor import SetupEditor
from visaged.supervisor.supervisor import Supervisor


class Backend:
    def __init__(self, supervisor: Supervisor) -> None:
        self.settings: Callable[[], Settings] = lambda: supervisor.settings  # a reload replaces them
        self.tokens = Tokens(supervisor.settings.data_dir)
        self.token = self.tokens.console
        self.sessions = Sessions(supervisor.settings.data_dir, self.tokens)
        self.recorder = Recorder(supervisor.settings.data_dir, supervisor.settings.audit.keep_days)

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
        self.setup = SetupEditor(supervisor)

        self.gallery = supervisor.gallery
        self.workers_have = supervisor.workers.have
        self.edit = partial(edit, supervisor.settings.data_dir)
        self.merge = partial(merge, supervisor.settings.data_dir)
        self.forget = supervisor.forgetter.forget

        self.journal = supervisor.publisher.journal
        self.correct = supervisor.corrector.correct
        self.listen = supervisor.publisher.listen
        self.latest_seq: Callable[[], int] = lambda: supervisor.publisher.statistics().seq

        self.evidence = supervisor.evidence
        self.keeping = supervisor.keeping
        self.set_keeping = supervisor.set_keeping
        self.links = supervisor.publisher.links
