"""`doctor`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from visaged.cli.options import Json
from visaged.cli.output import print_json, progress_bars, results
from visaged.cli.run import Sources, cameras_at

if TYPE_CHECKING:
    from visaged.settings.root import Settings


def doctor(
    settings: "Settings",
    source: Sources = None,
    seconds: Annotated[float, Option(min=1, max=600, help="How long to watch each camera.")] = 10,
    json: Json = False,
) -> None:
    """Check the settings, models, ports and cameras, and say what to improve. Walk past while it watches."""
    from visaged.configuration import reconfigure
    from visaged.doctor.checks import Doctor

    settings, healthy = reconfigure(settings, cameras=cameras_at(source)), True
    with progress_bars() as progress:
        for finding in Doctor(settings, seconds, progress).findings():
            healthy &= finding.ok
            if json:
                record = asdict(finding)
                print_json(record | record.pop("facts"))
                continue
            verdict, style = ("ok  ", None) if finding.ok else ("FAIL", "red")
            results.print(f"{verdict} {finding.subject}: {finding.summary}", style=style)
            for advice in finding.advice:
                results.print(f"     - {advice}", style="yellow")
    if not healthy:
        raise Exit(1)
