"""A picture as lines of text. All but the user's names is ASCII, and nothing needs the colours."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, TypeAlias

from shapewise.display.picture import Block, Cell, Panel, Picture, Walk

if TYPE_CHECKING:
    from rich.text import Text

# Pieces of text, each with a Rich style.
_Line: TypeAlias = list[tuple[str, str]]
_Colours: TypeAlias = dict[int, tuple[str, str]]

_INDENT = ("  ", "")
_BETWEEN_BLOCKS = 3
_ALERT = "bold red"


def plain_text(picture: Picture, width: int = 80) -> str:
    lines = _lines(picture, width)
    return "\n".join(["".join([text for text, _ in line]).rstrip() for line in lines])


def rich_text(picture: Picture, width: int) -> Text:
    """The same in colour. Text is never read as markup."""
    from rich.text import Text

    return Text("\n").join([Text.assemble(*line) for line in _lines(picture, width)])


def _lines(picture: Picture, width: int) -> list[_Line]:
    colours = picture.colours()
    lines: list[_Line] = [[(picture.title, "bold")]]
    lines += [[_INDENT, (reason, "")] for reason in picture.reasons]
    if not picture.panels:
        return lines
    digits = max(len(str(place)) for place in colours)
    for panel in picture.panels:
        lines += [[], *_panel(panel, colours, digits, width)]
    if picture.walk:
        lines += [[], *_walk(picture.walk, colours)]
    return [*lines, [], [(picture.legend, "dim")]]


def _cell(cell: Cell | None, colours: _Colours, digits: int) -> tuple[str, str]:
    if cell is None:
        return "...".rjust(digits + 1).ljust(digits + 2), "dim"
    fill, ink = colours[cell.place]
    if cell.marked:
        return f"[{cell.place}]".rjust(digits + 2), f"bold {ink} on {fill}"
    return f" {cell.place} ".rjust(digits + 2), f"{ink} on {fill}"


def _length(line: _Line) -> int:
    return sum(len(text) for text, _ in line)


def _block(block: Block | None, colours: _Colours, digits: int) -> list[_Line]:
    if block is None:
        return [[("...", "dim")]]
    label = [[(block.label, "dim")]] if block.label else []
    return label + [[_cell(cell, colours, digits) for cell in row] for row in block.rows]


def _panel(panel: Panel, colours: _Colours, digits: int, width: int) -> list[_Line]:
    lines: list[_Line] = [[(panel.title, "bold")]]
    if panel.caption:
        lines[0].append((f"  ({panel.caption})", "dim"))
    shelf: list[_Line] = []
    for block in panel.blocks:
        drawn = _block(block, colours, digits)
        used = max(map(_length, shelf), default=0)
        if block and shelf and used + _BETWEEN_BLOCKS + max(map(_length, drawn)) > width:
            lines, shelf = lines + shelf, []
        start = used + _BETWEEN_BLOCKS if shelf else len(_INDENT[0])
        shelf = [
            [*(left or []), (" " * (start - _length(left or [])), ""), *right] if right else left
            for left, right in itertools.zip_longest(shelf, drawn)
        ]
    return lines + shelf


def _walk(walk: Walk, colours: _Colours) -> list[_Line]:
    path, pointer = [_INDENT, _cell(walk.cells[0], colours, 0)], []
    for at, (step, cell) in enumerate(zip(walk.steps, walk.cells[1:], strict=True)):
        text = "..." if step is None else f"({step:+})"
        if at == walk.odd_step:
            pointer = [(" " * (_length(path) + 1), ""), ("^" * len(text), _ALERT)]
        path += [(f" {text} ", _ALERT if at == walk.odd_step else ""), _cell(cell, colours, 0)]
    return [[(walk.title, "bold")], path, pointer, [_INDENT, (walk.moral, "")]]
