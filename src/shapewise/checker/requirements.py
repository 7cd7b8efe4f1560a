"""The packages of the `check` extra, which nothing else in shapewise needs."""

import importlib

from shapewise.errors import Error

_DISTRIBUTIONS = {"torch": "torch", "z3": "z3-solver"}


class RequirementError(Error, ImportError):
    """The checker cannot run in this environment."""


def import_requirements() -> None:
    for module, distribution in _DISTRIBUTIONS.items():
        try:
            importlib.import_module(module)
        except (ImportError, OSError) as error:
            is_absent = isinstance(error, ModuleNotFoundError) and error.name == module
            state = "is not installed" if is_absent else f"does not import: {error}"
            raise RequirementError(
                f'the checker needs {distribution}, which {state}\n  pip install "shapewise[check]"'
            ) from None
