"""What a picture of a reshape shows, apart from how it is drawn.

Every cell holds an element's place in the source's memory. Only the cells that are shown are ever
worked out, so the cost does not grow with the array.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from shapewise.core.names import Names, format_named
from shapewise.core.shape import Shape
from shapewise.errors import printable

_MAX_BLOCKS, _MAX_ROWS = 4, 6
_ROW_CHARACTERS = 64

# Evenly spaced samples of viridis, which keeps its order in grey and to colour-blind eyes.
_RAMP = (0x440154, 0x46327E, 0x365C8D, 0x277F8E, 0x1FA187, 0x4AC16D, 0xA0DA39, 0xFDE725)


class Cell(NamedTuple):
    place: int
    marked: bool = False
    """Whether it is at one end of the step that rules out a view."""


class Block(NamedTuple):
    """The last two axes, at one index of the others. None stands for what is left out."""

    label: str
    rows: list[list[Cell | None]]


class Panel(NamedTuple):
    title: str
    caption: str
    blocks: list[Block | None]


class Walk(NamedTuple):
    """Some elements along one axis of the result, which show that its steps are uneven."""

    title: str
    cells: list[Cell]
    steps: list[int | None]
    """From each cell to the next; None if they are not neighbours."""
    odd_step: int
    """The position in `steps` of the one that differs from the first."""
    moral: str


class Picture(NamedTuple):
    title: str
    reasons: list[str]
    panels: list[Panel]
    walk: Walk | None
    legend: str

    def colours(self) -> dict[int, tuple[str, str]]:
        """The fill and the ink for each place.

        They go by rank among those shown: by value, a large array's corner would be one colour.
        """
        blocks = [block for panel in self.panels for block in panel.blocks if block]
        rows = [row for block in blocks for row in block.rows]
        cells = itertools.chain(*rows, self.walk.cells if self.walk else [])
        places = sorted({cell.place for cell in cells if cell})
        return {place: shade(at / max(len(places) - 1, 1)) for at, place in enumerate(places)}


def shade(fraction: float) -> tuple[str, str]:
    """The colour this far along the ramp, and an ink that is legible on it."""
    along = fraction * (len(_RAMP) - 1)
    at = min(int(along), len(_RAMP) - 2)
    channels = zip(_RAMP[at].to_bytes(3), _RAMP[at + 1].to_bytes(3), strict=True)
    fill = bytes([round(low + (high - low) * (along - at)) for low, high in channels])
    return f"#{fill.hex()}", "#ffffff" if fraction < 0.44 else "#000000"


def make_panel(
    title: str, shape: Shape, names: Names, place_of: Callable[[int], int], marked: Sequence[int]
) -> Panel:
    """An array's cells. `place_of` takes flat positions, and the `marked` ones are always shown."""
    sizes = (1, 1, *shape)
    height, width = sizes[-2:]
    outer = shape[:-2]
    # The first and last elements, or the corners, have the longest numbers or nearly so.
    digits = max(len(str(place_of(flat))) for flat in (0, width - 1, shape.numel() - 1))
    rows = _abridge(height, _MAX_ROWS, 2, [flat // width % height for flat in marked])
    most_columns = _ROW_CHARACTERS // (max(digits, 2) + 2)
    columns = _abridge(width, most_columns, 3, [flat % width for flat in marked])

    def cell(block: int, row: int | None, column: int | None) -> Cell | None:
        if row is None or column is None:
            return None
        flat = (block * height + row) * width + column
        return Cell(place_of(flat), flat in marked)

    def block(at: int) -> Block:
        label = f"[{', '.join(map(str, outer.unravel_index(at)))}, :, :]" if outer else ""
        return Block(label, [[cell(at, row, column) for column in columns] for row in rows])

    in_blocks = [flat // (height * width) for flat in marked]
    shown = _abridge(outer.numel(), _MAX_BLOCKS, 2, in_blocks, with_last=False)
    sides = list(zip(("columns", "rows"), reversed(range(len(shape))), strict=False))[::-1]
    caption = ", ".join([f"{side}: {names[axis] or f'axis {axis}'}" for side, axis in sides])
    return Panel(
        printable(f"{title} {format_named(shape, names)}"),
        printable(caption) if len(shape) > 1 else "",
        [None if at is None else block(at) for at in shown],
    )


def make_walk(label: str, size: int, unit: int, seam: int, place_of: Callable[[int], int]) -> Walk:
    """The walk along a result axis whose neighbours are `unit` flat positions apart.

    The step that arrives at the flat position `seam` must differ from the axis's first.
    """

    def follows(flat: int) -> bool:
        return flat // unit % size != 0

    extra = [flat for flat in (2 * unit, seam + unit) if follows(flat)]
    flats = sorted({0, unit}) + [flat for flat in extra[:1] if flat < seam - unit]
    flats += [flat for flat in (seam - unit, seam) if flat not in flats]
    flats += [flat for flat in extra if flat == seam + unit]
    steps = [
        place_of(second) - place_of(first) if second - first == unit and follows(second) else None
        for first, second in itertools.pairwise(flats)
    ]
    odd = flats.index(seam) - 1
    return Walk(
        printable(f"walking along {label} of the result"),
        [Cell(place_of(flat), at in (odd, odd + 1)) for at, flat in enumerate(flats)],
        steps,
        odd,
        f"a view has one stride for each axis, but this needs both {steps[0]:+} and {steps[odd]:+}",
    )


def _abridge(
    count: int, most: int, head: int, wanted: Iterable[int], *, with_last: bool = True
) -> list[int | None]:
    """Every position if there are few. Otherwise some, with None for each run that is left out."""
    if count <= max(most, head + 2):
        return list(range(count))
    shown: list[int | None] = []
    previous = -1
    for position in sorted({*range(head), *wanted, *([count - 1] if with_last else [])}):
        shown += [position] if position == previous + 1 else [None, position]
        previous = position
    return shown if previous == count - 1 else [*shown, None]
