"""`worker`."""

import re
from typing import TYPE_CHECKING, Annotated

from typer import Option

from visaged.errors import SettingsError

if TYPE_CHECKING:
    from visaged.settings.root import Settings

ClusterUrl = Annotated[
    str | None, Option(metavar="URL", help="The NATS server of a cluster, such as tls://hub.example.org:4222.")
]


def worker(
    settings: "Settings",
    cluster: ClusterUrl = None,
    name: Annotated[str | None, Option(help="This worker's name in the cluster.")] = None,
) -> None:
    """Watch cameras for a supervisor on another machine."""
    import asyncio

    from visaged.processes.child import start_logging
    from visaged.settings.camera import LOCAL

    name = settings.cluster.name
    if not (settings.cluster.url and name):
        raise SettingsError("a worker needs --cluster URL and --name NAME, or `url` and `name` under [cluster]")
    require_nats()
    from visaged.agent.agent import Agent

    start_logging()
    asyncio.run(Agent(settings, name, settings.cluster.clips).run())
