"""`worker`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from visaged.cli.options import Cluster
from visaged.errors import SettingsError

if TYPE_CHECKING:
    from visaged.settings.root import Settings


def worker(
    settings: "Settings",
    cluster: Cluster = None,
    name: Annotated[str | None, Option(help="This worker's name in the cluster.")] = None,
) -> None:
    """Watch cameras for a supervisor on another machine."""
    import asyncio

    from visaged.configuration import configure_worker
    from visaged.processes.child import start_logging

    file, overrides = settings.origin
    settings = configure_worker(file, **overrides, cluster={"url": cluster, "name": name})
    if not (settings.cluster.url and settings.cluster.name):
        raise SettingsError(
            "a worker needs --cluster URL and --name NAME, or `url` and `name` under [cluster]"
        )
    settings.cluster.require_client()
    from visaged.agent.agent import Agent

    start_logging()
    asyncio.run(Agent(settings, settings.cluster.name).run())
