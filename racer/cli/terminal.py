"""Results go to standard output, everything else to standard error. Users' text is never taken for markup."""

import inspect
import logging
import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import tyro
from rich import box
from rich.console import Console
from rich.table import Column, Table

from racer.consent import is_trusting
from sim_bridge.errors import RacerError, unexpected
from sim_bridge.programs import command_of

Options = TypeVar("Options")
# Kinds of argument, by the names that --help shows.
DriverName = Annotated[str, tyro.conf.arg(metavar="DRIVER")]
TrackName = Annotated[str, tyro.conf.arg(metavar="TRACK")]
CarName = Annotated[str, tyro.conf.arg(metavar="CAR")]
File = Annotated[Path, tyro.conf.arg(metavar="FILE")]
OptionalFile = Annotated[Path | None, tyro.conf.arg(metavar="FILE")]
Address = Annotated[str, tyro.conf.arg(metavar="HOST:PORT")]
Host = Annotated[str, tyro.conf.arg(metavar="HOST")]
DriverNames = Annotated[tuple[str, ...], tyro.conf.arg(metavar="DRIVER [DRIVER ...]")]
TrackNames = Annotated[tuple[str, ...], tyro.conf.arg(metavar="TRACK [TRACK ...]")]
USUAL_FLAGS = ("out", "track", "car", "laps", "opponents", "grid", "video", "record")
_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # for `main`, whichever stream it is; rich's own way is to exit


notes = _Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: object) -> str:
    """Text from a file must not command the terminal."""
    return _CONTROL_CODES.sub(lambda code: f"\\x{ord(code[0]):02x}", str(text))


def explain(error: Exception) -> str:
    if isinstance(error, RacerError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or 'The system refused'}: {error.strerror or error}."
    if isinstance(error, UnicodeEncodeError) and sys.getfilesystemencoding() != "utf-8":
        return f"This locale cannot spell {error.object[:200]!a}. Set PYTHONUTF8=1, or use a UTF-8 locale."
    return str(unexpected(error))


def complain(message: str) -> None:
    notes.print(f"error: {printable(message)}", style="red")


def show_warnings() -> None:
    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            notes.print(f"warning: {printable(record.getMessage())}", style="yellow")

    for name in ("sim_bridge", "racer"):
        logging.getLogger(name).handlers = [Handler(logging.WARNING)]


def _order_for_help(options: Any) -> None:
    """A dataclass lists its bases' fields first. Help leads with the usual flags, then has the command's own, and
    ends with those that it shares, of which the LCD's are the last."""
    own_first = [name for base in options.__mro__ for name in inspect.get_annotations(base)]
    fields = options.__dataclass_fields__
    options.__dataclass_fields__ = {name: fields[name] for name in (*USUAL_FLAGS, *own_first) if name in fields}


def parse(options: type[Options], command: str, arguments: list[str]) -> Options:
    _order_for_help(options)
    return tyro.cli(options, prog=f"racer {command}", args=arguments, config=(tyro.conf.FlagCreatePairsOff,))


def _cell_text(cell: object) -> str:
    if cell is None:
        return "-"
    return f"{cell:.3f}" if isinstance(cell, float) else printable(cell)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    columns = [Column(heading, overflow="fold") for heading in headings]  # a narrow terminal cuts no figure short
    table = Table(
        *columns, box=box.SIMPLE_HEAD, title=title or None, title_justify="left", pad_edge=False, collapse_padding=True
    )
    for row in rows:
        table.add_row(*map(_cell_text, row))
    _Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200).print(table)


def command_line(*words: object) -> str:
    """As the user would type it, through ./run if that is how they came."""
    return f"{os.environ.get('RACER_COMMAND', 'racer')} {command_of(words)}{' --trust' * is_trusting()}"
