"""The API of a real daemon."""

import base64
import io
import json
import re
from pathlib import Path
from urllib.request import urlopen

import pytest
from PIL import Image, ImageChops, ImageStat

from tests.servers import wait_for
from tests.web.support import AWKWARD_NAME

NO_TOKEN = {"Authorization": ""}
DOCS = Path(__file__).parents[2] / "docs"


def operations(console):
    paths = console.json("GET", "/api/openapi.json")["paths"]
    return [(method.upper(), path) for path, methods in paths.items() for method in methods]


def files_of(console):
    return {
        path.name: path.read_bytes() for path in console.daemon.visaged.data_dir.rglob("*") if path.is_file()
    }


def test_everything_but_monitoring_needs_the_token(console):
    script = re.search(r'src="(\S+main.js)"', console.get("/").text)[1]
    assert "javascript" in console.get(script).headers["Content-Type"]
    others = [("GET", path) for path in ("/", script, "/api/openapi.json", "/metrics/", "/absent")]
    for method, path in operations(console) + others:
        response = console.request(method, re.sub(r"{\w+}", "door", path), headers=NO_TOKEN)
        if path.startswith("/evidence/"):  # it needs a signature instead
            assert response.status_code == 403
        else:
            assert response.status_code == 401 and "visaged console" in response.text, path
    for path in ("/metrics", "/healthz"):
        assert console.get(path, headers=NO_TOKEN).status_code == 200


def test_the_docs_list_every_operation(console):
    listed = re.findall(r"^\| `([A-Z]+) (/\S+?)`", (DOCS / "api.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(operations(console))


def test_a_cookie_is_not_the_token(console):
    cookie = console.post("/api/session").headers["Set-Cookie"]
    console.cookies.clear()
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and console.token not in cookie
    browser = NO_TOKEN | {"Cookie": cookie.partition(";")[0]}
    assert console.get("/api/people", headers=browser).status_code == 200
    assert console.post("/api/session", headers=browser).status_code == 403


def test_no_data_is_cached_and_nothing_is_loaded_from_elsewhere(console):
    for path in ("/", "/api/people", "/api/cameras/door/picture", "/absent"):
        headers = console.get(path).headers
        assert headers["Cache-Control"] == "no-store"
        assert "default-src 'none'; script-src 'self'" in headers["Content-Security-Policy"]
    assert console.get("/docs").status_code == console.get("/redoc").status_code == 404


def test_a_camera_is_described_without_its_login(console):
    response = console.get("/api/cameras")
    assert [(camera["id"], camera["up"]) for camera in response.json()] == [("door", True)]
    assert "s3cretpw" not in response.text
    for query, size in (("", (640, 360)), ("?width=320&annotated=true", (320, 180))):
        jpeg = wait_for(lambda: (got := console.get(f"/api/cameras/door/picture{query}")).is_success and got)  # noqa: B023
        assert Image.open(io.BytesIO(jpeg.content)).size == size
    assert console.json("GET", "/api/cameras/door/check")["width"] == 640


@pytest.mark.parametrize(
    ("request_line", "body", "status", "cause"),
    [
        ("GET /api/cameras/hall", None, 404, "no camera 'hall'"),
        ("GET /api/people/nobody", None, 404, "no person nobody"),
        (f"GET /api/pictures/{10**30}", None, 404, "no picture"),
        ("GET /api/visits/none", None, 404, "no such visit"),
        ("GET /api/visits/none/snapshot", None, 404, "expired"),
        ("GET /api/visits?limit=501", None, 422, "limit"),
        (f"GET /api/visits?after={10**30}", None, 422, "after"),
        ("GET /api/visits?since=nan", None, 422, "since"),
        ("GET /api/visits?camra=door", None, 422, "camra"),
        ("GET /api/events?type=arrived", None, 422, "identified"),
        (f"GET /api/people?offset={10**30}", None, 422, "offset"),
        ("POST /api/people", None, 422, "name"),
        ("POST /api/visits/none/enrol", {}, 422, "either"),
        ("POST /api/visits/none/enrol", {"name": "A"}, 404, "expired"),
        ("PUT /api/cameras/door/regions", {"zones": [[[0, 0], [1, 1]]]}, 422, "at least 3"),
        ("PUT /api/cameras/door/regions", {"masks": [[[0, 0], [640, 0], [0, 360]]]}, 422, "equal to 1"),
    ],
)
def test_a_bad_request_is_told_its_cause(running, request_line, body, status, cause):
    response = running.request(*request_line.split(), json=body)
    assert response.status_code == status
    assert cause in response.json()["error"]


@pytest.mark.parametrize("digits", [30, 400, 5000])
def test_a_huge_number_in_a_request_is_refused_in_one_line(running, digits):
    number, as_json = "9" * digits, {"Content-Type": "application/json"}
    cookie = running.post("/api/session").headers["Set-Cookie"].partition("=")[0]
    running.cookies.clear()
    paths = ("pictures/", "people?offset=", "visits?after=", "events?limit=", "cameras/door/picture?width=")
    zone = f'{{"zones": [[[0, 0], [1, 1], [0, {number}]]]}}'
    responses = [
        *(running.get(f"/api/{path}{number}") for path in paths),
        running.put("/api/cameras/door/regions", content=zone, headers=as_json),
        running.put("/api/cameras/door/regions", content="[" * digits + "]" * digits, headers=as_json),
        running.post("/api/people", data={"name": "A", "face": number}, files={"files": b"x"}),
        running.get("/api/people", headers=NO_TOKEN | {"Cookie": f"{cookie}={number}.0"}),
    ]
    for response in responses:
        assert response.is_client_error and "\n" not in response.json()["error"], response.request


def test_a_person_is_enrolled_renamed_and_forgotten_as_the_command_line_sees_it(console, faces):
    person = console.enrol(AWKWARD_NAME, faces[1][:2])
    path = f"/api/people/{person['id']}"
    assert [(each["id"], each["name"]) for each in console.daemon.visaged.json("people")] == [
        (person["id"], AWKWARD_NAME)
    ]
    assert console.json("GET", "/api/people", params={"search": "%41 /../ ';-- ödön"})["total"] == 1
    assert console.json("GET", "/api/people?search=_") == {"people": [], "total": 0, "ended": 0}
    first, second = (f"/api/pictures/{each['id']}" for each in console.json("GET", path)["pictures"])
    assert Image.open(io.BytesIO(console.get(first).content)).format == "PNG"
    assert "thumbnail" not in console.json("GET", "/api/people")["people"][0]
    (listed,) = console.json("GET", "/api/people?thumbnails=true")["people"]
    with urlopen(listed["thumbnail"]) as inline:
        difference = ImageChops.difference(
            Image.open(inline), Image.open(io.BytesIO(console.get(first).content))
        )
    assert max(ImageStat.Stat(difference).mean) < 3
    audited = console.json("GET", "/api/audit", params={"person": person["id"]})["entries"]
    assert "list_people" in [each["operation"] for each in audited]
    console.json("DELETE", first)
    assert console.get(first).status_code == 404
    assert "only picture" in console.delete(second).json()["error"]
    for bad_name in (" ", "a\0b", "\ud800", "x" * 201):
        body, kind = json.dumps({"name": bad_name}), {"Content-Type": "application/json"}
        assert console.patch(path, content=body, headers=kind).status_code == 422
    assert console.json("PATCH", path, json={"name": " Renamed  One "})["name"] == "Renamed One"
    console.json("DELETE", path)
    console.daemon.wait("forgotten", person={"id": person["id"]})
    assert console.get(path).status_code == console.get(second).status_code == 404
    assert not [name for name, content in files_of(console).items() if b"Renamed" in content]


def test_an_upload_that_is_not_enrolled_leaves_nothing(console, faces, group_photo, tmp_path):
    def kept():
        files = files_of(console)
        return {name: files[name] for name in files if not re.search("journal|audit", name)}

    console.enrol("Subject B", faces[1][:1])
    console.json("POST", "/api/check", files={"image": faces[1][1].read_bytes()})
    wait_for(lambda: console.json("GET", "/api/status")["gallery_current"])
    before = kept()
    (text := tmp_path / "notes.jpg").write_text("no photo")
    for file, status in ((group_photo, "ambiguous"), (faces[1][1], "held"), (text, "failed")):
        response = console.upload("/api/people", [file], name="Subject C")
        assert response.status_code == 422
        assert [receipt["status"] for receipt in response.json()["receipts"]] == [status]
        assert response.json()["error"].startswith(file.name)
    console.json("POST", "/api/check", files={"image": group_photo.read_bytes()})
    (large := tmp_path / "large.mp4").write_bytes(bytes(3_000_001))
    assert console.upload("/api/people", [large], name="Subject C").status_code == 413
    assert kept().keys() == before.keys()
    assert [name for name, content in kept().items() if content != before[name]] in ([], ["gallery.db-shm"])


def test_a_check_gives_what_the_command_gives(console, faces, group_photo):
    console.upload("/api/people", [group_photo], name="Middle", face=2).raise_for_status()
    checked = console.json(
        "POST",
        "/api/check",
        files={"image": group_photo.read_bytes()},
        data={"person": "middle", "preview": True},
    )
    lines = console.daemon.visaged.json("check", group_photo, "--person", "middle", succeeds=None)
    assert checked["faces"] == [{key: line[key] for key in line if key != "image"} for line in lines]
    assert [face["verified"] for face in checked["faces"]] == [False, True, False]
    preview = Image.open(io.BytesIO(base64.b64decode(checked["preview"].partition(",")[2])))
    assert preview.size == (checked["width"], checked["height"]) == Image.open(group_photo).size
    assert "not a picture" in console.post("/api/check", files={"image": b"text"}).json()["error"]


def test_a_clip_enrols_and_forgetting_erases_the_faces_of_visits(console, visitor_clip):
    person = console.enrol("Visitor", [visitor_clip])
    visit = console.visit("known", name="Visitor")
    assert Image.open(io.BytesIO(console.get(visit["snapshot"]).content)).format == "JPEG"
    assert console.json("GET", f"/api/people/{person['id']}")["last_seen"]["camera"] == "door"
    console.json("DELETE", f"/api/people/{person['id']}")
    assert console.get(visit["snapshot"]).status_code == 404
    after = console.json("GET", f"/api/visits/{visit['visit']}")
    assert (after["person"], after["snapshot"]) == ({"id": person["id"], "name": None}, None)


def test_a_disowned_face_no_longer_takes_the_name(console, faces):
    person = console.enrol("Visitor", faces[0][:1])
    for visit in [console.visit("known", name="Visitor") for _ in range(2)]:  # the clip holds two walks
        answer = console.json("POST", f"/api/visits/{visit['visit']}/disown", json={"person": person["id"]})
        assert answer.keys() == {"warning", "unlearned"}
    assert console.next_visit()["person"] is None
    pictures = console.json("GET", f"/api/people/{person['id']}")["pictures"]
    assert sum(not picture["impostor"] for picture in pictures) == 1 < len(pictures)


@pytest.mark.parametrize("kind", ["visits", "events"])
def test_pages_join_up(console, kind):
    wait_for(lambda: len(console.daemon.find("left")) >= 3)
    query = {"until": console.daemon.find("left")[-1]["time"], "camera": "door"}
    whole = console.json("GET", f"/api/{kind}", params=query | {"limit": 500})
    pages = [console.json("GET", f"/api/{kind}", params=query | {"limit": 2})]
    while after := pages[-1]["next"]:
        pages.append(console.json("GET", f"/api/{kind}", params=query | {"limit": 2, "after": after}))
    assert len(pages) > 1 and all(page[kind] for page in pages)
    assert [each for page in pages for each in page[kind]] == whole[kind]


def test_live_and_past_events_are_the_published_ones(console):
    with console.stream("GET", "/api/events/live") as stream:
        event = json.loads(next(line for line in stream.iter_lines() if line.startswith("data:"))[5:])
    assert event == console.daemon.wait(seq=event["seq"])
    past = console.json("GET", "/api/events", params={"type": event["type"], "since": event["time"]})[
        "events"
    ]
    assert event in past and {each["type"] for each in past} == {event["type"]}
