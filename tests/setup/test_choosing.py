"""What is made of cameras' answers, with no network."""

import pytest

from visaged.discovery.channels import Profile, chosen, find_channels
from visaged.discovery.devices import Device, device_in
from visaged.errors import SourceError

ANSWER = """<e:Envelope xmlns:e="http://www.w3.org/2003/05/soap-envelope"
 xmlns:d="http://schemas.xmlsoap.org/ws/2005/04/discovery"><e:Body><d:ProbeMatches><d:ProbeMatch>
<d:Types>{}</d:Types><d:Scopes>{}</d:Scopes><d:XAddrs>{}</d:XAddrs></d:ProbeMatch></d:ProbeMatches></e:Body>
</e:Envelope>"""
SCOPES = (
    "onvif://www.onvif.org/name/Back%20gate onvif://www.onvif.org/hardware/X-1 onvif://www.onvif.org/type/ptz"
)


def test_an_answer_gives_the_senders_own_address():
    urls = "http://[fe80::1]:81/onvif/device_service http://192.0.2.10:8000/onvif/device_service"
    answer = ANSWER.format("dn:NetworkVideoTransmitter", SCOPES, urls).encode()
    assert device_in(answer, "192.0.2.10") == Device("http://192.0.2.10:8000", "Back gate", "X-1")
    assert device_in(answer, "192.0.2.11").address == "http://192.0.2.11:81"


@pytest.mark.parametrize(
    "answer",
    [
        ANSWER.format("pub:Computer", "", "http://192.0.2.10:5357/"),
        ANSWER.format("", SCOPES, "file:///clip.mp4"),
        ANSWER.format("", SCOPES, "http://192.0.2.10:99999/"),
        '<?xml version="1.0" encoding="unheard-of"?><a/>',
        ANSWER[:100],
        "",
    ],
)
def test_other_answers_are_passed_over(answer):
    assert device_in(answer.encode(), "192.0.2.10") is None


@pytest.mark.parametrize(
    ("offered", "main", "substream"),
    [
        (["320x180", "3840x2160", "1280x720", "640x480"], "3840x2160", "640x480"),
        (["1920x1080", "1600x900"], "1920x1080", None),
        (["2560x1440 JPEG", "1920x1080", "640x360 JPEG", "352x288"], "1920x1080", "352x288"),
    ],
)
def test_the_choice_of_streams(offered, main, substream):
    profiles = [Profile(each, "", *map(int, each.split()[0].split("x")), "JPEG" in each) for each in offered]
    assert [each and each.token for each in chosen(profiles)] == [main, substream]


@pytest.mark.parametrize("typed", ["", "admin:pw@camera", "rtsp://camera", "camera:99999", "a b", "[::1"])
def test_a_malformed_address_is_refused(typed):
    with pytest.raises(SourceError, match="HOST or HOST:PORT"):
        find_channels(typed, "", "")
