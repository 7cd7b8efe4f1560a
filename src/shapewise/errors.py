"""The exceptions that shapewise raises. A value of the wrong Python type is a plain TypeError."""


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
