"""Messages and progress bars, on standard error."""

import logging
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

log = logging.getLogger(__name__)

T = TypeVar("T")

_LINE_EVERY_S = 60

# File names are text, never markup.
_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class _Terminal(logging.Handler):
    """Prints above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        _console.print(record.getMessage().encode(errors="backslashreplace").decode())


_HANDLER = _Terminal()


def show_messages() -> None:
    """For the command line. A program that imports ftgan sets up the `ftgan` logger as it likes."""
    logger = logging.getLogger("ftgan")
    logger.addHandler(_HANDLER)
    logger.setLevel(logging.INFO)
    logger.propagate = False


def be_quiet() -> None:
    """For all but one of the processes that share a terminal."""
    _console.quiet = True


def progress(items: Iterable[T], label: str, total: int, done: int = 0, lines: int = 0) -> Iterator[T]:
    """Yield the items under a bar with the time left.

    Without a terminal, it logs a line each minute, and about this many `lines` however short the work is.
    """
    columns = TextColumn(label, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=_console, transient=True, disable=not _console.is_terminal) as bar:
        task = bar.add_task(label, total=total, completed=done)
        began = said = time.monotonic()
        for count, item in enumerate(items, done + 1):
            yield item
            bar.advance(task)
            now = time.monotonic()
            if bar.disable and (now - said > _LINE_EVERY_S or count * lines // total > (count - 1) * lines // total):
                left = timedelta(seconds=round((now - began) / (count - done) * (total - count)))
                log.info(f"{label}: {count}/{total}, {left} left")
                said = now


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def counted_people(number: int) -> str:
    return "1 person" if number == 1 else f"{number} people"
