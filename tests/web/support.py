"""A program's view of a running daemon's API."""

import httpx

from tests.servers import PATIENCE, wait_for

AWKWARD_NAME = "<img src=x onerror=\"document.title='markup'\"> &amp; ${1} %41 /../ ';-- Ödön 山田"


class Console(httpx.Client):
    """Holds the token, which it gets as a user would."""

    def __init__(self, daemon, **options):
        (printed,) = daemon.visaged.json("console", "--config", daemon.config)
        self.daemon, self.link, self.token = daemon, printed["link"], printed["token"]
        headers = {"Authorization": f"Bearer {self.token}"}
        super().__init__(
            base_url=printed["url"], headers=headers, trust_env=False, timeout=PATIENCE, **options
        )

    def json(self, method, path, **options):
        response = self.request(method, path, **options)
        assert response.is_success, response.text
        return response.content and response.json()

    def upload(self, path, files, **fields):
        return self.post(
            path, data=fields, files=[("files", (file.name, file.read_bytes())) for file in files]
        )

    def enrol(self, name, files):
        response = self.upload("/api/people", files, name=name)
        assert response.is_success, response.text
        return response.json()["person"]

    def next_visit(self):
        """The `left` of the next whole visit that is judged by the gallery as it is now."""
        wait_for(
            lambda: self.json("GET", "/api/status")["gallery_current"], "the cameras to take the gallery"
        )
        appeared = self.daemon.wait("appeared", after=self.daemon.latest)
        return self.daemon.wait("left", visit=appeared["visit"])

    def visit(self, outcome, **fields):
        """The `left` of the next visit that ends so, unless an earlier test's `forget` erased its faces."""
        for _ in range(2):
            left = self.daemon.wait("left", outcome=outcome, after=self.daemon.latest, **fields)
            if self.json("GET", f"/api/visits/{left['visit']}")["snapshot"]:
                break
        return left
