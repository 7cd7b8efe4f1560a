"""The copy benchmark's table and chart. Every figure is a multiple of a plain copy's time."""

from statistics import geometric_mean
from typing import NamedTuple

import matplotlib as mpl
from matplotlib.figure import Figure

from copy_contenders import OURS, OURS_TORCH, RIVALS


class Result(NamedTuple):
    name: str
    dtype: str
    size: int
    plain_seconds: float
    ratios: dict[str, float]


def columns_of(results):
    names = (OURS, OURS_TORCH, *RIVALS)
    return [name for name in names if any(name in result.ratios for result in results)]


def ratios_of(results, column):
    return [result.ratios[column] for result in results if column in result.ratios]


def table(results):
    columns = columns_of(results)
    rows = [["case", "dtype", "MB", "plain, ms", *columns], ["---", "---"]]
    rows[1] += ["---:"] * (len(columns) + 2)
    for name, dtype, size, plain, ratios in results:
        cells = [f"{ratios[column]:.2f}" if column in ratios else "" for column in columns]
        rows.append([name, dtype, f"{size / 1e6:.0f}", f"{plain * 1e3:.2f}", *cells])
    for label, summary in (("geometric mean", geometric_mean), ("worst", max)):
        cells = [f"**{summary(ratios_of(results, column)):.2f}**" for column in columns]
        rows.append([f"**{label}**", "", "", "", *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def verdicts(results):
    """Say how much faster we are than each rival, and name every case that we lose."""
    gains, losses = [], []
    for rival in (name for name in columns_of(results) if name in RIVALS):
        ours = OURS_TORCH if rival == "torch" else OURS
        speedups = {
            result.name: result.ratios[rival] / result.ratios.get(ours, result.ratios[OURS])
            for result in results
            if rival in result.ratios
        }
        gains.append(f"{rival} {geometric_mean(speedups.values()):.1f}")
        losses += [
            f"{name} ({1 / speedup:.2f} times {rival}'s time)"
            for name, speedup in speedups.items()
            if speedup < 1
        ]
    faster = ", ".join(gains) or "none"
    return (
        f"Times faster, by geometric mean over the cases that both run: {faster}.\n\n"
        f"Cases where a rival is faster: {'; '.join(losses) or 'none'}."
    )


MARKS = {
    "NumPy": ("s", "#E69F00"),
    "torch": ("^", "#D55E00"),
    "JAX": ("D", "#009E73"),
    "ducc0": ("v", "#CC79A7"),
    OURS: ("o", "#0050B0"),
}


def draw_chart(results, path):
    figure = Figure(figsize=(8.5, 1.4 + 0.24 * len(results)), layout="constrained")
    axes = figure.subplots()
    for column in (name for name in columns_of(results) if name in MARKS):
        rows = [row for row, result in enumerate(results) if column in result.ratios]
        ratios = ratios_of(results, column)
        marker, colour = MARKS[column]
        axes.scatter(
            ratios,
            rows,
            s=55 if column == OURS else 22,
            marker=marker,
            color=colour,
            zorder=3 if column == OURS else 2,
            label=f"{column} {geometric_mean(ratios):.1f}",
        )
    axes.axvline(1, color="black", linewidth=0.8, zorder=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("time, as a multiple of a plain copy (less is better; legend: geometric means)")
    axes.set_yticks(range(len(results)), [result.name for result in results])
    axes.set_ylim(len(results) - 0.4, -0.6)
    axes.grid(color="#e8e8e8")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    with mpl.rc_context({"svg.hashsalt": "shapewise"}):
        figure.savefig(path, metadata={"Date": None})
