from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from visaged.errors import SettingsError
from visaged.settings.address import Address
from visaged.settings.camera import CameraSettings

AWKWARD = "p@ss:w/o?r#d%+^! é"


def logins(address):
    """As the standard library reads them."""
    return [(unquote(url.username), unquote(url.password)) for url in map(urlsplit, address.urls())]


@given(st.text("@:/?#%+^! \\[]é4aF0", min_size=1, max_size=12))
def test_any_password_may_be_typed_into_the_url_as_it_is(password):
    address = Address.parse(f"rtsp://admin:{password}@camera.lan:554/live?channel=1")
    assert logins(address)[-1] == ("admin", password)
    assert all(url.endswith("@camera.lan:554/live?channel=1") for url in address.urls())
    assert str(address) == "rtsp://camera.lan:554"


def test_a_port_that_cannot_exist_is_refused():
    with pytest.raises(SettingsError, match="must look like"):
        Address.parse("rtsp://camera:65536/live")


def test_a_password_that_looks_escaped_is_tried_both_ways():
    assert logins(Address.parse("rtsp://me%40home:p%40ss@camera")) == [
        ("me@home", "p@ss"),
        ("me@home", "p%40ss"),
    ]


@pytest.mark.parametrize(
    "typed",
    [
        "rtsp://admin:hunter2@[::1]:554/live",
        "http://camera/video?user=admin&password=hunter2",
        "rtsp://camera/user=admin_password=hunter2_channel=1",
        "rtsp:/admin:hunter2@camera/live",
        "admin:hunter2@camera/live",
        "camera/video?password=hunter2",
        "camera/video?usr=admin&PWD=hunter2",
        "camera:554/video?password=S3@hunter2",
        "rtsp://camera:554/live?user=admin&password=S3@hunter2",
        "rtsp://camera:554/live?user=admin&password=hunter2@S3",
        "http://camera/video.cgi?loginuse=admin&loginpas=S3@hunter2",
        "rtsp://admin:x@camera/user=admin_password=S3@hunter2",
    ],
)
def test_no_form_of_an_address_shows_its_password(typed):
    camera = CameraSettings(id="door", url=typed)
    assert "hunter2" not in f"{camera} {camera!r} {camera.address()} {camera.address()!r}"


@pytest.mark.parametrize("login", ["", "admin:p%40ss@", "admin:key=1@"])
def test_a_password_in_the_query_goes_to_the_camera_as_typed(login):
    typed = f"rtsp://{login}192.0.2.10:554/live?user=admin&password=S3@cret99"
    assert (Address.parse(typed).host, Address.parse(typed).urls()[0]) == ("192.0.2.10:554", typed)


@pytest.mark.parametrize(
    ("typed", "scheme"),
    [
        ("/dev/video2", "v4l2"),
        ("/dev/v4l/by-id/usb-a", "v4l2"),
        ("a:b.mp4", "file"),
        ("file:///a", "file"),
        ("RTSP://a", "rtsp"),
    ],
)
def test_the_address_chooses_the_plugin(typed, scheme):
    assert Address.parse(typed).scheme == scheme


@pytest.mark.parametrize("key", ["password", "password_file", "password_env", "password_credential"])
def test_a_password_from_anywhere_serves_both_streams(key, tmp_path, monkeypatch):
    (tmp_path / "door").write_bytes(f"\ufeff{AWKWARD}\r\n".encode())
    monkeypatch.setenv("door", AWKWARD)
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    value = {"password": AWKWARD, "password_file": tmp_path / "door"}.get(key, "door")
    camera = CameraSettings(
        id="door", url="rtsp://admin@camera/1", substream="rtsp://camera/2", **{key: value}
    )
    assert logins(camera.address()) == logins(camera.address(substream=True)) == [("admin", AWKWARD)]
    assert camera.address(substream=True).urls()[0].endswith("/2")


@pytest.mark.parametrize("key", ["password_file", "password_env", "password_credential"])
def test_a_missing_password_is_named_by_its_key(key):
    with pytest.raises(SettingsError, match=key):
        CameraSettings(id="door", url="rtsp://camera", **{key: "absent"}).address()
