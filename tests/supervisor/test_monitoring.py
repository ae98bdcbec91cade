"""The files that ship for systemd, Prometheus and Grafana, each checked by the real program."""

import json
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.daemon import Daemon
from tests.servers import free_port, program, serving, wait_for

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "config" / "alerts.yml"
VARIABLES = {"$instance": ".*", "$camera": ".*", "$__rate_interval": "1m", "$__range": "1m"}


@pytest.fixture(params=["visaged.service", "visaged-worker.service"])
def unit(request, tmp_path):
    """The unit as shipped, but for the program's path, which `verify` wants to exist."""
    text = (ROOT / "systemd" / request.param).read_text()
    (tmp_path / request.param).write_text(text.replace("/opt/visaged/bin/visaged", sys.executable))
    return tmp_path / request.param


def test_systemd_accepts_the_unit(unit):
    subprocess.run([program("systemd-analyze"), "verify", "--recursive-errors=no", unit], check=True)


def test_the_units_exposure_is_at_most_two(unit):
    subprocess.run(
        [program("systemd-analyze"), "security", "--offline=true", "--threshold=20", unit], check=True
    )


def test_each_alert_fires_when_it_should_and_only_then():
    cases = Path(__file__).with_name("alerts_test.yml")
    subprocess.run([program("promtool"), "test", "rules", cases], check=True)
    assert re.findall(r"alertname: (\w+)", cases.read_text()) == re.findall(
        r"alert: (\w+)", ALERTS.read_text()
    )


def test_every_query_of_the_dashboard_finds_data_in_a_real_prometheus(with_resident, clips, tmp_path):
    panels = json.loads((ROOT / "config" / "grafana.json").read_text())["panels"]
    queries = {
        re.sub(r"\$\w+", lambda name: VARIABLES[name[0]], target["expr"])
        for panel in panels
        for target in panel["targets"]
    }
    assert len(queries) > 20
    camera = {"url": clips("passing"), "substream": clips("tiny"), "loop": True}
    sink = {"type": "webhook", "url": f"http://127.0.0.1:{free_port()}/", "types": ["forgotten"]}
    port, settings = free_port(), tmp_path / "prometheus.yml"
    prometheus = [
        program("prometheus"),
        f"--config.file={settings}",
        f"--web.listen-address=127.0.0.1:{port}",
    ]

    with (
        Daemon(with_resident(), cameras=[camera], sinks=[sink]) as daemon,
        httpx.Client(trust_env=False) as client,
    ):
        job = {"job_name": "visaged", "static_configs": [{"targets": [daemon.url.removeprefix("http://")]}]}
        settings.write_text(json.dumps({"global": {"scrape_interval": "500ms"}, "scrape_configs": [job]}))

        def unanswered(query):
            reply = client.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": query})
            assert reply.status_code in (200, 503), reply.text
            series = reply.json()["data"]["result"] if reply.is_success else []
            return all(each["value"][1] == "NaN" for each in series)

        def all_answered():
            queries.intersection_update(list(filter(unanswered, queries)))
            return not queries

        with serving(prometheus, port, tmp_path / "prometheus.log"):
            wait_for(all_answered, queries)
        exported = set(re.findall(r"# TYPE (visaged_\w+)", daemon.get("/metrics").text))

    assert set(re.findall(r"visaged_\w+", ALERTS.read_text())) <= exported
    documented = set(
        re.findall(r"^\| `(visaged_\w+)`", (ROOT / "docs" / "monitoring.md").read_text(), re.MULTILINE)
    )
    assert documented == exported
