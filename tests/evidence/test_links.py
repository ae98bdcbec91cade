from urllib.parse import parse_qsl, urlsplit

from tests.events.support import Clocks, camera_event, event
from visaged.evidence.links import Links, link_key


def test_a_link_opens_until_it_expires_or_its_key_is_replaced(tmp_path, monkeypatch):
    links, clocks = Links(tmp_path, "https://faces.example.org"), Clocks(monkeypatch)

    def opens(link):
        return links.admit(urlsplit(link).path, **dict(parse_qsl(urlsplit(link).query)))

    short, long = (links.added_to(event(), hours)["links"]["scene"] for hours in (1, 2))
    assert short.startswith("https://faces.example.org/evidence/v1/scene?") and opens(short)
    clocks.wait(3601)
    assert (opens(short), opens(long)) == (False, True)
    link_key(tmp_path).revoke()
    assert not opens(long)


def test_events_carry_none_unless_asked(tmp_path):
    links = Links(tmp_path, "")
    assert "links" not in links.added_to(event(), 0) | links.added_to(camera_event(), 1)
    assert not list(tmp_path.iterdir())
