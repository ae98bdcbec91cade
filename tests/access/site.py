"""A daemon that has something of everything, behind the nginx that docs/access.md configures."""

import re
import ssl
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import cv2
import httpx

from tests.commands import Visaged
from tests.daemon import Daemon
from tests.events.support import append, event
from tests.servers import PATIENCE, certificate, free_port, program, serving, wait_for
from tests.web.support import AWKWARD_NAME, Console
from visaged.demo.sample import empty_room, film
from visaged.enrolment.enrolment import Enrolment
from visaged.enrolment.inputs import files_in
from visaged.evidence.store import EvidenceStore
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.media import Media, Span
from visaged.settings.root import Settings

SECRET = "s3cr3t"  # part of every password and key in the settings
VISIT = "0123456789abcdef"


def nginx(folder, port, upstream, cert_file, key_file):
    server = re.search(
        "```nginx\n(.*?)```", (Path(__file__).parents[2] / "docs/access.md").read_text(), re.S
    )[1]
    for documented, own in {
        "443": f"127.0.0.1:{port}",
        "/etc/ssl/faces.crt": cert_file,
        "/etc/ssl/faces.key": key_file,
        "http://127.0.0.1:9570": upstream,
    }.items():
        server = server.replace(f" {documented}", f" {own}", 1)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    spools = "".join(f"{kind}_temp_path {folder}/spool;" for kind in kinds)
    (config := folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}"
        f"http {{ access_log {folder}/requests.log; {spools} {server} }}"
    )
    return serving([program("nginx"), "-e", "stderr", "-c", config], port, folder / "nginx.log")


def fill(settings, engine, faces):
    """Enrols someone, and gives them a visit with a face, a scene and a clip."""
    with Gallery(settings.data_dir) as gallery, Journal(settings.data_dir) as journal:
        result, *_ = Enrolment(gallery, engine, settings).enrol(AWKWARD_NAME, files_in(faces[0][:3]))
        face = cv2.imencode(".jpg", gallery.portrait(result.pictures[0]))[1].tobytes()
        left = append(journal, event("left", result.person, visit=VISIT, outcome="known", face_seen=True))
    evidence = EvidenceStore(settings, keep=True)
    for kind, content in (("scene", face), ("clip", b"a clip")):
        evidence.add_media(Media(VISIT, kind, Span("door", time.time(), time.time()), content))
    evidence.add(left, (face,))
    evidence.save()
    return result.person, result.pictures[0]


@contextmanager
def running_site(folder, models, engine, faces):
    """No one comes to its cameras, so its data stands still."""
    visaged, port, nowhere = Visaged(folder / "data", models), free_port(), f"127.0.0.1:{free_port()}"
    person, picture = fill(Settings(data_dir=visaged.data_dir, models=models), engine, faces)
    daemon = Daemon(
        visaged,
        cameras=[
            {"id": "door", "url": film(folder / "room.mp4", empty_room(3, (320, 180))), "loop": True},
            {"id": "yard", "url": f"rtsp://user:{SECRET}1@{nowhere}/live?token={SECRET}2"},
        ],
        sinks=[
            {
                "type": "webhook",
                "url": f"http://{nowhere}/hooks/{SECRET}3",
                "secret": f"whsec_{SECRET * 6}",
                "headers": {"X-Key": f"{SECRET}4"},
            }
        ],
        snapshots={"keep": True},
        service={"workers": 1},
        http={"proxy": f"https://127.0.0.1:{port}"},
    )
    cert_file, key_file = certificate(folder, "proxy", "127.0.0.1")
    trust = ssl.create_default_context(cafile=cert_file)
    with ExitStack() as stack:
        stack.enter_context(nginx(folder, port, daemon.url, cert_file, key_file))
        admin = stack.enter_context(Console(stack.enter_context(daemon), verify=trust))

        def client(token=None, url=admin.base_url):
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            options = {"verify": trust, "trust_env": False, "timeout": PATIENCE}
            return stack.enter_context(httpx.Client(base_url=url, headers=headers, **options))

        def add_token(name, role="viewer"):
            return admin.json("POST", "/api/tokens", json={"name": name, "role": role})

        def audit(**query):
            return admin.json("GET", "/api/audit", params=query | {"limit": 500})["entries"][::-1]

        daemon.wait("camera_down", camera="yard")
        wait_for(lambda: admin.get("/api/cameras/door/picture").is_success, "a picture")
        yield SimpleNamespace(
            folder=folder,
            nowhere=nowhere,
            daemon=daemon,
            person=person,
            picture=picture,
            admin=admin,
            client=client,
            add_token=add_token,
            audit=audit,
        )
    assert "Traceback" not in daemon.log
