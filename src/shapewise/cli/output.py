"""What all commands share: how they refuse, and how they write files."""

import os
import shutil
from pathlib import Path
from typing import NoReturn

import typer

from shapewise.errors import printable

BAD_USAGE = 2


def refuse(message: object) -> NoReturn:
    lines = [printable(line) for line in f"error: {message}".split("\n")]
    typer.echo("\n".join(lines), err=True)
    raise typer.Exit(BAD_USAGE)


def write_file(path: Path, text: str) -> None:
    """Replace the file in one step, so that it is never left half-written."""
    try:
        if path.exists() and not path.is_file():
            path.write_text(text, encoding="utf-8")  # a pipe or a device must not be replaced
        else:
            _replace(Path(os.path.realpath(path)), text)
    except OSError as error:
        refuse(f"cannot write {path}: {error.strerror}")


def _replace(path: Path, text: str) -> None:
    draft = path.with_name(f".shapewise-{os.urandom(8).hex()}")
    try:
        draft.write_text(text, encoding="utf-8")
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
