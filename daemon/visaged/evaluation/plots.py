"""Plots of rank-1 rates."""

from collections.abc import Mapping
from itertools import cycle
from pathlib import Path

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from visaged.errors import SettingsError


def require_plottable(path: Path) -> None:
    """So that a slip in the name is found before the work, not after it."""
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
