"""The command line. Each command parses, calls one function and prints; heavy imports wait until then."""

import sqlite3
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ftgan.errors import FtganError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


class Kind(StrEnum):
    frontalizer = "frontalizer"
    aligner = "aligner"
    keypoints = "keypoints"
    face3d = "face3d"


class Method(StrEnum):
    gan = "gan"
    warp = "warp"
    align = "align"


class Faces(StrEnum):
    largest = "largest"
    all = "all"


ModelOption = Annotated[Path | None, Option(help="A frontalizer from `ftgan train`. Default: the bundled one.")]
FacesOption = Annotated[Faces, Option(help="Which faces of each photo.")]
DeviceOption = Annotated[str | None, Option(help="Such as cpu or cuda:1. Default: a CUDA GPU if there is one.")]


@app.callback()
def _ftgan() -> None:
    """Turn a face seen from the side into the same person seen from the front."""


@app.command()
def frontalize(
    sources: Annotated[list[Path], Argument(metavar="SRC...", help="Photos, or folders of them.")],
    out: Annotated[Path, Option("--output", "-o", help="The folder for the pictures and results.csv.")],
    method: Annotated[Method, Option(help="gan repaints, warp only moves pixels, align only crops.")] = Method.gan,
    model: ModelOption = None,
    faces: FacesOption = Faces.largest,
    sheet: Annotated[bool, Option("--sheet", help="Also draw before-and-after sheets.")] = False,
    device: DeviceOption = None,
) -> None:
    """Write a frontal 160×160 picture of each photo's face. The same command resumes."""
    from ftgan.folder.run import frontalize_folder
    from ftgan.pipeline import Frontalizer

    summary = frontalize_folder(Frontalizer(method, model, faces, device), sources, out, sheet)
    print(summary)
    _exit_for(summary.unread, summary.photos)


def _exit_for(unread: int, photos: int) -> None:
    raise typer.Exit(2 if unread == photos else 1 if unread else 0)


@app.command()
def train(
    kind: Annotated[Kind, Argument(help="What to train.")],
    data: Annotated[list[Path], Argument(help="Folders that hold HPID or the London Set.")],
    run: Annotated[Path, Option("--output", "-o", help="The run's folder. The same command resumes it.")],
    preset: Annotated[str, Option(help="Named settings: default, tiny, or (aligner) paper.")] = "default",
    config: Annotated[Path | None, Option(help="A TOML file of settings to put over the preset.")] = None,
    steps: Annotated[int | None, Option(min=1, help="The run's length.")] = None,
    checkpoint_every: Annotated[int, Option(min=1, help="Steps between checkpoints.")] = 100,
    people: Annotated[Path | None, Option(help="Splits by person. Default: people.csv in or above DATA.")] = None,
    init: Annotated[Path | None, Option(help="A model to start from.")] = None,
) -> None:
    """Train one of the pipeline's models."""
    from ftgan.training import run as training

    settings = training.choose_settings(kind, preset, config, steps)
    model = training.train(kind, data, run, settings, people=people, init=init, checkpoint_every=checkpoint_every)
    print(f"The model is {model}")


def main() -> None:
    try:
        app(prog_name="ftgan")
    except (FtganError, OSError, sqlite3.Error) as error:
        named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
        print(f"ftgan: {named or error}", file=sys.stderr)
        sys.exit(2)
