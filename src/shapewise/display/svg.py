"""A picture as SVG.

It brings its own background, so it reads alike on light and dark pages. It has no style sheet and
no ids, which would leak into the notebook that holds it.
"""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import NamedTuple

from shapewise.display.picture import Block, Cell, Panel, Picture, Walk, shade
from shapewise.errors import text_width

_FONT = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
_INK, _FAINT, _ALERT = "#1f2328", "#59636e", "#cf222e"
_CHARACTER = 0.61  # the width of a monospace character, in ems
_ROW, _GAP, _MARGIN, _SHELF_WIDTH = 26, 16, 20, 820


class _Box(NamedTuple):
    """Markup whose top left corner is the origin."""

    width: int
    height: int
    markup: str


def to_svg(picture: Picture) -> str:
    heading = [_line(picture.title, 14, bold=True), *[_line(line) for line in picture.reasons]]
    parts = [_column(heading, 2)]
    if picture.panels:
        cells = _Cells(picture)
        parts.append(_shelves([_panel(panel, cells) for panel in picture.panels], 48))
        parts += [_walk(picture.walk, cells)] if picture.walk else []
        parts.append(_legend(picture.legend))
    body = _column(parts, 20)
    width, height = body.width + 2 * _MARGIN, body.height + 2 * _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" font-family="{_FONT}">\n'
        f"<title>{_escape(picture.title)}</title>\n"
        f'<rect x="0.5" y="0.5" width="{width - 1}" height="{height - 1}" rx="8" fill="#ffffff" '
        f'stroke="#d1d9e0"/>\n{_moved(body, _MARGIN, _MARGIN)}</svg>\n'
    )


class _Cells:
    """Draws the cells of one picture, all at one width."""

    def __init__(self, picture: Picture) -> None:
        self.colours = picture.colours()
        self.width = max(28, max(_measure(str(place), 12) for place in self.colours) + 12)

    def draw(self, cell: Cell) -> _Box:
        fill, ink = self.colours[cell.place]
        markup = (
            f'<rect x="1" y="1" width="{self.width - 2}" height="{_ROW - 2}" rx="3" fill="{fill}"/>'
        )
        if cell.marked:
            # The white ring keeps the red one visible beside any fill.
            for inset, colour in ((2.5, "#ffffff"), (0.5, _ALERT)):
                markup += (
                    f'<rect x="{inset}" y="{inset}" width="{self.width - 2 * inset}" '
                    f'height="{_ROW - 2 * inset}" rx="3" fill="none" stroke="{colour}" '
                    'stroke-width="2.5"/>'
                )
        return _Box(self.width, _ROW, markup + _centred(str(cell.place), self.width, 17, ink))


def _panel(panel: Panel, cells: _Cells) -> _Box:
    heading = [_line(panel.title, 13, bold=True), _line(panel.caption, 11, _FAINT)]
    blocks = _shelves([_block(block, cells) for block in panel.blocks], 18)
    return _column([_column(heading if panel.caption else heading[:1], 0), blocks], 4)


def _block(block: Block | None, cells: _Cells) -> _Box:
    if block is None:
        return _Box(_GAP, 50, _centred("\N{HORIZONTAL ELLIPSIS}", _GAP, 33, _FAINT))
    rows = []
    for row in block.rows:
        if any(row):
            dots = _Box(_GAP, _ROW, _centred("\N{HORIZONTAL ELLIPSIS}", _GAP, 15, _FAINT))
            rows.append(_row([cells.draw(cell) if cell else dots for cell in row], 0))
        else:
            width = rows[0].width
            rows.append(_Box(width, _GAP, _centred("\N{VERTICAL ELLIPSIS}", width, 12, _FAINT)))
    return _column(([_line(block.label, 11, _FAINT)] if block.label else []) + rows, 0)


def _walk(walk: Walk, cells: _Cells) -> _Box:
    path = [cells.draw(walk.cells[0])]
    for at, (step, cell) in enumerate(zip(walk.steps, walk.cells[1:], strict=True)):
        path += [_arrow(step, _ALERT if at == walk.odd_step else _INK), cells.draw(cell)]
    title, moral = _line(walk.title, 13, bold=True), _line(walk.moral, 12, _ALERT)
    return _column([title, _row(path, 4), moral], 7)


def _arrow(step: int | None, colour: str) -> _Box:
    if step is None:
        return _Box(28, _ROW, _centred("\N{HORIZONTAL ELLIPSIS}", 28, 15, _FAINT))
    width = max(40, _measure(f"{step:+}", 12) + 14)
    shaft = (
        f'<path d="M0 16H{width}m-6 -4l6 4l-6 4" fill="none" stroke="{colour}" stroke-width="1.5"/>'
    )
    return _Box(width, _ROW, shaft + _centred(f"{step:+}", width - 4, 10, colour))


def _legend(text: str) -> _Box:
    fills = [shade(at / 11)[0] for at in range(12)]
    ramp = [_Box(8, 16, f'<rect y="3" width="8" height="10" fill="{fill}"/>') for fill in fills]
    scale = [_line("low", 11, _FAINT), _row(ramp, 0), _line("high", 11, _FAINT)]
    return _row([_line(text, 11, _FAINT), _row(scale, 6)], 20)


def _escape(text: str) -> str:
    """The text as ASCII markup, which no file encoding can spoil."""
    return html.escape(text).encode("ascii", "xmlcharrefreplace").decode()


def _measure(text: str, size: int) -> int:
    return round(text_width(text) * size * _CHARACTER)


def _line(text: str, size: int = 12, colour: str = _INK, *, bold: bool = False) -> _Box:
    weight = ' font-weight="bold"' if bold else ""
    markup = f'<text y="{size}" font-size="{size}" fill="{colour}"{weight}>{_escape(text)}</text>'
    return _Box(_measure(text, size), size + 5, markup)


def _centred(text: str, width: int, baseline: int, colour: str) -> str:
    return (
        f'<text x="{width / 2:g}" y="{baseline}" font-size="12" text-anchor="middle" '
        f'fill="{colour}">{_escape(text)}</text>'
    )


def _moved(box: _Box, x: int, y: int) -> str:
    return f'<g transform="translate({x} {y})">{box.markup}</g>\n' if x or y else box.markup


def _row(boxes: Sequence[_Box], gap: int) -> _Box:
    x, markup = 0, ""
    for box in boxes:
        x, markup = x + box.width + gap, markup + _moved(box, x, 0)
    return _Box(x - gap, max(box.height for box in boxes), markup)


def _column(boxes: Sequence[_Box], gap: int) -> _Box:
    y, markup = 0, ""
    for box in boxes:
        y, markup = y + box.height + gap, markup + _moved(box, 0, y)
    return _Box(max(box.width for box in boxes), y - gap, markup)


def _shelves(boxes: Sequence[_Box], gap: int) -> _Box:
    """The boxes side by side, on as many lines as they need."""
    shelves = [boxes[0]]
    for box in boxes[1:]:
        if shelves[-1].width + gap + box.width <= _SHELF_WIDTH or box.width <= _GAP:
            shelves[-1] = _row([shelves[-1], box], gap)
        else:
            shelves.append(box)
    return _column(shelves, 16)
