"""Messages and progress bars, on standard error."""

import logging
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

T = TypeVar("T")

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


def progress(items: Iterable[T], label: str, total: int, done: int = 0) -> Iterator[T]:
    """Yield the items under a bar with the time left. Draws nothing unless standard error is a terminal."""
    columns = TextColumn(label, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=_console, transient=True, disable=not _console.is_terminal) as bar:
        task = bar.add_task(label, total=total, completed=done)
        for item in items:
            yield item
            bar.advance(task)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
