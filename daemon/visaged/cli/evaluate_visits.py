"""`evaluate visits`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from visaged.cli.options import Json, Plot
from visaged.cli.output import print_json, progress_bars, results
from visaged.errors import InputError, ModelError

if TYPE_CHECKING:
    from visaged.settings.root import Settings


def visits(
    settings: "Settings",
    gallery: Annotated[Path, Argument(help="One subfolder a person. The first file of each is enrolled.")],
    probes: Annotated[
        list[Path] | None,
        Argument(help="Likewise, with one clip a visit. By default, the gallery's other clips."),
    ] = None,
    photo: Annotated[bool, Option(help="Enrol one frame of the clip, 70% of the way through it.")] = False,
    people: Annotated[int | None, Option(min=1, help="Enrol this many at a time, instead of half.")] = None,
    extra: Annotated[Path | None, Option(help="More people, added to every gallery.")] = None,
    extra_people: Annotated[int | None, Option(min=1, help="Add only the first so many of those.")] = None,
    enrol_files: Annotated[str | None, Option(metavar="GLOB", help="Enrol all such files instead.")] = None,
    probe_files: Annotated[str, Option(metavar="GLOB", help="Scan only such clips.")] = "*",
    plot: Plot = None,
    json: Json = False,
) -> None:
    """Measure wrong names, misses and alarms, with some people enrolled and the rest as strangers."""
    from visaged.engine import load_engine
    from visaged.evaluation import rules
    from visaged.evaluation import visits as protocol
    from visaged.evaluation.calibrating import enrolled_from
    from visaged.evaluation.footage import labelled_files
    from visaged.recognition.gallery_index import GalleryIndex

    files = labelled_files([gallery], enrol_files or "*")
    files = files if enrol_files else protocol.first_of_each(files)
    clips = [clip for clip in labelled_files(probes or [gallery], probe_files) if clip not in files]
    if not clips:
        raise InputError("no clip is left to scan once the people are enrolled")
    recognition = settings.recognition
    with progress_bars() as progress:
        engine = load_engine(settings, progress)
        if engine.calibration is None:
            raise ModelError("these features name no one until `visaged calibrate` has measured them")
        enrolled = (protocol.enrolled_from_photos if photo else enrolled_from)(files, engine, recognition)
        others = protocol.first_of_each(labelled_files([extra]))[:extra_people] if extra else []
        crowd = enrolled_from(others, engine, recognition)
        galleries = [[*group, *crowd] for group in protocol.groups_of(enrolled, people)]
        gallery_indexes = [
            GalleryIndex.fit(each, engine.calibration, recognition.false_name_rate) for each in galleries
        ]
        score, looks = protocol.run_protocol(gallery_indexes, clips, engine, recognition, progress)
    curves, rates = rules.curves(galleries, gallery_indexes, looks), score.rates()
    hindsight = {
        label: {f"{wrong:.1%}": curve.misses_at(wrong) for wrong in (0, 0.003, 0.01)}
        for label, curve in curves.items()
    }
    if plot:
        rules.plot(curves, (rates["wrong_names"].share, rates["misses"].share), plot)
    if json:
        measured = {name: rate.as_record() for name, rate in rates.items()}
        print_json(
            {**measured, "median_time_to_name": score.median_time_to_name, "misses_by_rule": hindsight}
        )
        return
    for name, rate in rates.items():
        results.print(f"{name.replace('_', ' '):26}{rate}")
    results.print(f"{'median time to name':26}{score.median_time_to_name} s")
    results.print("\nMisses, with thresholds chosen afterwards to give at most so many wrong names:")
    for label, misses in hindsight.items():
        results.print(
            f"{label:26}" + "   ".join(f"{share:6.1%} at {wrong}" for wrong, share in misses.items())
        )
