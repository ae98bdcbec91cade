"""`evaluate`: the two papers' experiments (`stills` and `sets`), and the open-set protocol (`visits`)."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from visaged.cli.options import Json
from visaged.cli.output import print_json, printable, progress_bars, remarks, results
from visaged.errors import InputError, ModelError

if TYPE_CHECKING:
    from visaged.evaluation.folders import FolderReader
    from visaged.plugins import Progress
    from visaged.settings.root import Settings


def _plottable(path: Path | None) -> Path | None:
    if path:
        if find_spec("matplotlib") is None:
            raise InputError('--plot needs matplotlib: in the visaged checkout, run pip install ".[plot]"')
        from visaged.evaluation.plots import require_plottable

        require_plottable(path)
    return path


Plot = Annotated[
    Path | None,
    Option(metavar="FILE", callback=_plottable, help="Also draw the curves, as .png, .svg or .pdf."),
]
Folder = Annotated[Path, Argument(metavar="DIR", help="Photos or clips, in one subfolder a person.")]
Cropped = Annotated[bool, Option("--cropped", help="The pictures are face crops already: detect nothing.")]
Margin = Annotated[int, Option(min=0, metavar="N", help="First trim N pixels from each edge.")]


def stills(
    settings: "Settings",
    folder: Folder,
    cropped: Cropped = False,
    margin: Margin = 0,
    splits: Annotated[
        int | None, Option(min=2, max=1000, metavar="N", help="Also report N random splits.")
    ] = None,
    plot: Plot = None,
    json: Json = False,
) -> None:
    """Compare 2D-PCA's distances, training on 1 to 5 pictures a person."""
    from visaged.evaluation import stills as paper

    with progress_bars() as progress:
        faces = _reader(settings, cropped, margin, paper.LONGEST_SIDE, progress).stills(folder, progress)
        people = paper.of_one_size(list(faces.values()))
        table = paper.rank1_table(people, progress)
        means, deviations = paper.random_splits(people, splits, progress) if splits else ({}, {})
    if json:
        for name, rates in table.items():
            random = {"random_mean": means[name], "random_sd": deviations[name]} if splits else {}
            columns = {"rank1": rates} | random
            print_json({"distance": name} | {key: _rounded(values) for key, values in columns.items()})
    else:
        remarks.print(f"{len(people)} people, {sum(map(len, people))} pictures")
        _print_table("Rank-1 (%) by training pictures a person", paper.TRAINING_SIZES, table)
        if splits:
            _print_table(f"Mean of {splits} random splits", paper.TRAINING_SIZES, means)
            _print_table("Their standard deviation", paper.TRAINING_SIZES, deviations)
    curves = {name: dict(zip(paper.TRAINING_SIZES, rates, strict=True)) for name, rates in table.items()}
    _draw(plot, curves, "Training pictures a person")


def sets(
    settings: "Settings",
    folder: Folder,
    cropped: Cropped = False,
    margin: Margin = 0,
    plot: Plot = None,
    json: Json = False,
) -> None:
    """Compare FLDA+EMD with MSM, K-L and plain EMD, on sets of frames."""
    from visaged.evaluation import sets as paper

    with progress_bars() as progress:
        reader = _reader(settings, cropped, margin, paper.SIDE, progress)
        faces = reader.frames(folder, paper.FRAMES, progress)
        table, tests, figure = paper.evaluate_sets(list(faces.values()), progress)
    for name, own in faces.items():
        if len(own) < paper.FEWEST_FRAMES:
            _remark(f"{name}: not tested, with {len(own)} faces of the {paper.FEWEST_FRAMES} that it takes")
    if json:
        for name, rates in table.items():
            curve = {count: round(rate, 1) for count, rate in figure.get(name, {}).items()}
            tested = {"partitions": list(map(str, paper.PARTITIONS)), "tests": tests}
            print_json({"method": name, "rank1": _rounded(rates), **tested, "by_features": curve or None})
    else:
        remarks.print(f"{len(faces)} people; sets tested: {', '.join(map(str, tests))}")
        _print_table("Rank-1 (%) by training frames/test sets", paper.PARTITIONS, table)
        if counts := list(figure["msm"]):
            rows = {name: list(curve.values()) for name, curve in figure.items()}
            _print_table(f"Rank-1 (%) by number of features, at {paper.FIGURE_PARTITION}", counts, rows)
    _draw(plot, figure, "Features or eigenvectors")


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
    learn: Annotated[Path | None, Option(metavar="DIR", help="First learn from these visits.")] = None,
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
        learning = {}
        if learn:
            galleries, learning["lessons_from_others"] = protocol.after_learning(
                galleries, labelled_files([learn]), engine, recognition, progress
            )
        gallery_indexes = [
            GalleryIndex.fit(each, engine.calibration, recognition.false_name_rate) for each in galleries
        ]
        score, looks = protocol.run_protocol(gallery_indexes, clips, engine, recognition, progress)
    curves, rates = rules.curves(galleries, gallery_indexes, looks), score.rates() | learning
    hindsight = {
        label: {f"{wrong:.1%}": curve.misses_at(wrong) for wrong in (0, 0.003, 0.01)}
        for label, curve in curves.items()
    }
    if plot:
        from visaged.evaluation.plots import plot_rules

        plot_rules(curves, (rates["wrong_names"].share, rates["misses"].share), plot)
    if json:
        measured = {name: rate.as_record() for name, rate in rates.items()}
        measured["parts"] = {name: rate.as_record() for name, rate in score.parts().items()}
        print_json(
            {**measured, "median_time_to_name": score.median_time_to_name, "misses_by_rule": hindsight}
        )
        return
    for name, rate in rates.items():
        results.print(f"{name.replace('_', ' '):26}{rate}")
    results.print(f"{'median time to name':26}{score.median_time_to_name} s")
    results.print("\nThe verdicts for a name that needed each part, and the names given on one view:")
    for name, rate in score.parts().items():
        results.print(f"{name.replace('_', ' '):26}{rate}")
    results.print("\nMisses, with thresholds chosen afterwards to give at most so many wrong names:")
    for label, misses in hindsight.items():
        results.print(
            f"{label:26}" + "   ".join(f"{share:6.1%} at {wrong}" for wrong, share in misses.items())
        )


def _reader(
    settings: "Settings", cropped: bool, margin: int, side: int, progress: "Progress"
) -> "FolderReader":
    from visaged.engine import load_detector
    from visaged.evaluation.folders import FolderReader

    return FolderReader(None if cropped else load_detector(settings, progress), margin, side, _remark)


def _remark(text: str) -> None:
    remarks.print(printable(text))


def _rounded(rates: Iterable[float | None]) -> list[float | None]:
    return [None if rate is None else round(rate, 1) for rate in rates]


def _print_table(title: str, columns: Iterable[object], rows: Mapping[str, Sequence[float | None]]) -> None:
    lines = {"": list(map(str, columns))}
    lines |= {
        name: ["-" if rate is None else f"{rate:.1f}" for rate in rates] for name, rates in rows.items()
    }
    first, other = max(map(len, lines)), 1 + max(len(cell) for cells in lines.values() for cell in cells)
    results.print(title, style="bold")
    for name, cells in lines.items():
        results.print(name.ljust(first) + "".join(cell.rjust(other) for cell in cells))
    results.print()


def _draw(path: Path | None, curves: Mapping[str, Mapping[int, float | None]], across: str) -> None:
    if path:
        from visaged.evaluation.plots import plot_rank1

        plot_rank1(path, curves, across)
