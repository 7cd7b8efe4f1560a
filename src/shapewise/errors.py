"""The exceptions that shapewise raises. A value of the wrong Python type is a plain TypeError."""

_CONTEXT = 36
"""How many characters a NotationError shows on each side of the place, when the text is long."""


class Error(Exception):
    """The base of every shapewise exception."""

    __module__ = "shapewise"


class ShapeError(Error, ValueError):
    """Sizes or a rank that the operation cannot take."""

    __module__ = "shapewise"


class ViewError(ShapeError):
    """A view was required, and only a copy can give the result."""

    __module__ = "shapewise"


class AxisError(ShapeError, IndexError):
    """An axis, or an index along one, that does not exist."""

    __module__ = "shapewise"


class DTypeError(Error, TypeError):
    """A dtype that the operation cannot take."""

    __module__ = "shapewise"


class NotationError(Error, ValueError):
    """A pattern or spec that cannot be read. It is shown with a caret under `text[position]`.

    The message's first line is the cause, and comes before the text. Further lines come after it.
    """

    __module__ = "shapewise"

    def __init__(self, message: str, text: str, position: int) -> None:
        super().__init__(message, text, position)
        self.message = message
        self.text = text
        self.position = max(0, min(position, len(text)))

    def __str__(self) -> str:
        start = max(0, min(self.position - _CONTEXT, len(self.text) - 2 * _CONTEXT))
        stop = start + 2 * _CONTEXT
        before = ("... " if start else "") + printable(self.text[start : self.position])
        after = printable(self.text[self.position : stop])
        after += " ..." if stop < len(self.text) else ""
        # A combining mark is drawn on the character before it.
        column = text_width(before) - (before != "" and after != "" and text_width(after[0]) == 0)
        cause, *advice = [printable(line) for line in self.message.split("\n")]
        return "\n".join([cause, f"  {before}{after}", f"  {' ' * column}^", *advice])


def printable(text: str) -> str:
    """The text with each control or invisible character written as its escape, as in `\\x1b`."""
    return "".join([char if char.isprintable() else ascii(char)[1:-1] for char in text])


def text_width(text: str) -> int:
    """How many columns of a terminal printable text takes."""
    import unicodedata  # late, to keep `import shapewise` quick

    width = 0
    for char in text:
        # The vowels and finals of decomposed Hangul join the syllable that they follow.
        if unicodedata.category(char) not in ("Mn", "Me") and not "\u1160" <= char <= "\u11ff":
            width += 2 if unicodedata.east_asian_width(char) in "WF" else 1
    return width
