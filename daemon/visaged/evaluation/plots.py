"""The plots that `evaluate --plot` draws."""

from collections.abc import Mapping
from itertools import cycle
from pathlib import Path

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from visaged.errors import SettingsError
from visaged.evaluation.rules import Curve


def require_plottable(path: Path) -> None:
    """Called before the evaluation starts, so that a mistyped name does not waste it."""
    if path.suffix.lower().lstrip(".") not in FigureCanvasBase.get_supported_filetypes():
        raise SettingsError(f"{path}: a plot's name ends in .png, .svg or .pdf")
    if not path.parent.is_dir():
        raise SettingsError(f"{path}: there is no folder {path.parent}")


def plot_rank1(path: Path, curves: Mapping[str, Mapping[int, float | None]], across: str) -> None:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for (name, rates), marker in zip(curves.items(), cycle("osv^D<>*")):
        known = {x: rate for x, rate in rates.items() if rate is not None}
        axes.plot(list(known), list(known.values()), marker=marker, label=name)
    axes.set(xlabel=across, ylabel="Rank-1 recognition (%)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    figure.savefig(path, dpi=120)


def plot_rules(rules: dict[str, Curve], default: tuple[float, float], path: Path) -> None:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for label, curve in rules.items():
        axes.step(curve.wrong_names, curve.misses, where="post", label=label)
    axes.plot(*default, "k*", markersize=11, clip_on=False, label="visaged as set, with no hindsight")
    axes.set(xlabel="Strangers' visits given a name", ylabel="Enrolled people's visits missed")
    highest = max(default[1], *(curve.misses_at(0) for curve in rules.values()))
    axes.set(xlim=(0, max(0.05, 1.2 * default[0])), ylim=(0, max(0.05, min(1, 1.2 * highest))))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=130)
