"""`evaluate stills` and `evaluate sets`: the two papers' experiments, on any labelled folder."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from visaged.cli.options import Json, Plot
from visaged.cli.output import print_json, printable, progress_bars, remarks, results

if TYPE_CHECKING:
    from visaged.evaluation.folders import Reader
    from visaged.plugins import Progress
    from visaged.settings.root import Settings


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
        faces = _reader(settings, cropped, margin, paper.SIDE, progress).frames(
            folder, paper.FRAMES, progress
        )
        table, tests, figure = paper.evaluate_sets(list(faces.values()), progress)
    for name, own in faces.items():
        if len(own) < paper.FEWEST_FRAMES:
            _remark(f"{name}: not tested, with {len(own)} faces of the {paper.FEWEST_FRAMES} that it takes")
    if json:
        for name, rates in table.items():
            curve = {count: round(rate, 1) for count, rate in figure.get(name, {}).items()}
            columns = {
                "rank1": _rounded(rates),
                "partitions": list(map(str, paper.PARTITIONS)),
                "tests": tests,
            }
            print_json({"method": name} | columns | {"by_features": curve or None})
    else:
        remarks.print(f"{len(faces)} people; sets tested: {', '.join(map(str, tests))}")
        _print_table("Rank-1 (%) by training frames/test sets", paper.PARTITIONS, table)
        if counts := list(figure["msm"]):
            rows = {name: list(curve.values()) for name, curve in figure.items()}
            _print_table(f"Rank-1 (%) by number of features, at {paper.FIGURE_PARTITION}", counts, rows)
    _draw(plot, figure, "Features or eigenvectors")


def _reader(settings: "Settings", cropped: bool, margin: int, side: int, progress: "Progress") -> "Reader":
    from visaged.engine import load_detector
    from visaged.evaluation.folders import Reader

    return Reader(None if cropped else load_detector(settings, progress), margin, side, _remark)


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
