"""Who gets in, and how much they may ask, with a route that only says how much it read."""

import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Barrier

import anyio
import httpx
import pytest
from fastapi import FastAPI, Request

from tests.servers import PATIENCE, wait_for
from visaged.access.sessions import Sessions
from visaged.access.tokens import Tokens
from visaged.errors import SettingsError
from visaged.evidence.links import Links
from visaged.settings.http import HttpSettings
from visaged.settings.section import validated
from visaged.web.guard import Guard
from visaged.web.limits import MAX_UPLOADS, Allowance, Limits
from visaged.web.problems import add_error_handlers
from visaged.web.server import listening

OWN = "http://127.0.0.1:9570"
PROXY = "https://faces.example.org"
UPLOAD = {"Content-Type": "multipart/form-data; boundary=x"}


@pytest.fixture
def tokens(tmp_path):
    return Tokens(tmp_path)


@pytest.fixture
def token(tokens):
    return tokens.console


@pytest.fixture
def guarded(tokens, token, tmp_path):
    def client(meanwhile=lambda: None, **settings):
        app, http = FastAPI(), validated(HttpSettings, settings)

        @app.api_route("/{path:path}", methods=["GET", "POST"])
        async def anything(request: Request):
            await anyio.to_thread.run_sync(meanwhile)
            return len(await request.body())

        add_error_handlers(app)
        guard = Guard(Limits(app, http), http, tokens, Sessions(tmp_path, tokens), Links(tmp_path, ""))
        port = stack.enter_context(listening(guard, "127.0.0.1:0"))
        headers = {"Authorization": f"Bearer {token.read()}", "Host": OWN.removeprefix("http://")}
        options = {"trust_env": False, "verify": False, "timeout": PATIENCE}
        return stack.enter_context(
            httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, **options)
        )

    with ExitStack() as stack:
        yield client


def test_the_token_is_private_and_lasts(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        (token,) = set(pool.map(lambda _: Tokens(tmp_path / "data").console.read(), range(8)))
    (file,) = (tmp_path / "data").iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert token == Tokens(tmp_path / "data").console.read() != Tokens(tmp_path / "other").console.read()


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer {}0", "Basic {}", "{}", "Bearer é"])
def test_only_the_token_gets_in(guarded, token, header):
    response = guarded().get("/api/people", headers={"Authorization": header.format(token.read()).encode()})
    assert response.status_code == 401
    assert "visaged console" in response.json()["error"]


def test_an_emptied_token_file_admits_no_one(guarded, tmp_path):
    client = guarded()
    (tmp_path / "console.token").write_text("")
    response = client.get("/api/people", headers={"Authorization": "Bearer"})
    assert response.status_code == 500
    assert "--new-token" in response.json()["error"]


def test_neither_a_cookie_nor_a_stored_digest_passes_for_a_token(guarded, tokens, tmp_path):
    client, (named, secret) = guarded(), tokens.add("Reception", "viewer")
    session = Sessions(tmp_path, tokens).start(named)
    (stored,) = (tmp_path / "sessions").iterdir()

    def status(cookie="", bearer=""):
        headers = {"Authorization": bearer and f"Bearer {bearer}"}
        return client.get(
            "/", headers=headers | {"Cookie": f"visaged_{client.base_url.port}={cookie}"}
        ).status_code

    assert status(session) == status(bearer=secret) == 200
    assert {status(each) for each in (secret, stored.name, "9" * 5000, "../console.token")} == {401}
    assert {status(session, each) for each in (session, named.digest)} == {401}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": OWN, "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Sec-Fetch-Site": "none"}, 200),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),  # an SSH tunnel
        ({"Host": "[::1]:9570"}, 200),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:8000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
        ({"Host": "rebound.example:9570", "Origin": "http://rebound.example:9570"}, 421),
        ({"Host": "127.0.0.1.rebound.example"}, 421),
        ({"Host": "faces.example.org", "X-Forwarded-Host": "localhost"}, 421),
    ],
)
@pytest.mark.parametrize("path", ["/api/people", "/metrics"])
def test_other_sites_are_refused_even_with_the_token(guarded, headers, status, path):
    assert guarded().post(path, headers=headers).status_code == status


def test_another_site_may_link_to_the_console_but_not_frame_it(guarded):
    for destination, status in (("document", 200), ("iframe", 403)):
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination}
        assert guarded().get("/", headers=headers).status_code == status


@pytest.mark.parametrize("host", ["faces.example.org", "127.0.0.1:9570"])
def test_a_declared_proxy_may_pass_either_host(guarded, host):
    client = guarded(listen="0.0.0.0:9570", proxy="HTTPS://Faces.example.org:443/")
    assert client.post("/api/people", headers={"Host": host, "Origin": PROXY}).status_code == 200
    assert client.post("/api/people", headers={"Host": host, "Origin": f"{PROXY}:8443"}).status_code == 403


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"listen": "0.0.0.0:9570"}, "beyond loopback"),
        ({"listen": "[::]:9570"}, "beyond loopback"),
        ({"listen": "camera-box:9570"}, "beyond loopback"),
        ({"key_file": "a.key"}, "needs cert_file"),
        ({"proxy": "http://faces.example.org"}, "must serve https"),
        ({"proxy": f"{PROXY}/visaged"}, "no path"),
        ({"proxy": "faces.example.org"}, "such as https://"),
    ],
)
def test_settings_that_would_expose_the_console_are_refused(settings, cause):
    with pytest.raises(SettingsError, match=cause):
        validated(HttpSettings, settings)


def test_the_link_leads_where_a_browser_can_go():
    assert HttpSettings(listen="[::1]:0").address(1234) == "http://[::1]:1234"
    assert HttpSettings(listen="0.0.0.0:9570", proxy=PROXY).address() == PROXY
    assert "0.0.0.0" not in HttpSettings(listen="0.0.0.0:9570", cert_file="a.pem").address()


@pytest.mark.parametrize("send", [bytes, lambda size: iter([bytes(size)])], ids=["declared", "chunked"])
@pytest.mark.parametrize(("headers", "megabytes"), [({}, 1), (UPLOAD, 2)])
def test_a_body_may_reach_the_limit_and_no_further(guarded, send, headers, megabytes):
    client, limit = guarded(max_upload_mb=2), megabytes * 10**6
    assert client.post("/api/check", content=send(limit), headers=headers).json() == limit
    response = client.post("/api/check", content=send(limit + 1), headers=headers)
    assert response.status_code == 413
    assert f"{megabytes} MB" in response.json()["error"]


def test_uploads_are_limited_while_they_last(guarded):
    together = Barrier(MAX_UPLOADS + 1, timeout=PATIENCE)
    client = guarded(meanwhile=lambda: (together.wait(), together.wait()))
    with ThreadPoolExecutor(MAX_UPLOADS) as pool:
        for _ in range(2):
            uploads = [pool.submit(client.post, "/api/check", headers=UPLOAD) for _ in range(MAX_UPLOADS)]
            together.wait()
            assert client.post("/api/check", headers=UPLOAD).status_code == 429
            together.wait()
            assert {upload.result().status_code for upload in uploads} == {200}


def test_enrolments_leave_room_for_checks(guarded):
    together = Barrier(MAX_UPLOADS + 1, timeout=PATIENCE)
    client = guarded(meanwhile=together.wait)
    with ThreadPoolExecutor(MAX_UPLOADS) as pool:
        uploads = [pool.submit(client.post, "/api/people", headers=UPLOAD) for _ in range(MAX_UPLOADS)]
        wait_for(lambda: together.n_waiting == MAX_UPLOADS)
        assert client.post("/api/people", headers=UPLOAD).status_code == 429
        assert client.post("/api/check", headers=UPLOAD).status_code == 200
        assert {upload.result().status_code for upload in uploads} == {200}


def test_the_allowance_refills_up_to_its_burst():
    allowance = Allowance(rate=2, now=0)
    assert [sum(allowance.take(now) for _ in range(99)) for now in (0, 1.5, 1000)] == [10, 3, 10]


def test_only_those_with_the_token_use_up_the_allowance(guarded):
    client = guarded(request_rate=1)
    for path in ("/metrics", "/api/people") * 10:
        client.get(path, headers={"Authorization": ""})
    responses = [client.get("/api/people") for _ in range(100)]
    assert [response.status_code for response in responses[:5]] == [200] * 5
    assert next(each for each in responses if each.status_code == 429).headers["Retry-After"] == "1"


def test_one_token_cannot_use_up_anothers_allowance(guarded, tokens):
    client, viewer = guarded(request_rate=1), {"Authorization": f"Bearer {tokens.add('Hall', 'viewer')[1]}"}
    assert 429 in (client.get("/api/people", headers=viewer).status_code for _ in range(100))
    assert client.get("/api/people").status_code == 200
