"""Results go to standard output, everything else to standard error. Users' text is never taken for markup."""

import logging
import os
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import tyro
from rich import box
from rich.console import Console
from rich.table import Table

from sim_bridge.errors import RacerError

Options = TypeVar("Options")
notes = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def complain(message: str) -> None:
    notes.print(f"error: {message}", style="red")


def show_warnings() -> None:
    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            notes.print(f"warning: {record.getMessage()}", style="yellow")

    for name in ("sim_bridge", "racer"):
        logging.getLogger(name).handlers = [Handler(logging.WARNING)]


def parse(options: type[Options], command: str, arguments: list[str]) -> Options:
    return tyro.cli(options, prog=f"racer {command}", args=arguments, config=(tyro.conf.FlagCreatePairsOff,))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    table = Table(
        *headings, box=box.SIMPLE_HEAD, title=title or None, title_justify="left", pad_edge=False, collapse_padding=True
    )
    for row in rows:
        table.add_row(
            *("-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        )
    Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200).print(table)


def command_line(*words: object) -> str:
    """As the user would type it, through ./run if that is how they came."""
    return f"{os.environ.get('RACER_COMMAND', 'racer')} {shlex.join(map(str, words))}"


def check_writable(path: Path) -> None:
    """Before long work whose result would be lost."""
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise RacerError(
            f"Cannot write {path}: {'it is a folder' if path.is_dir() else f'{folder} is no writable folder'}. "
            "Choose another place."
        )
