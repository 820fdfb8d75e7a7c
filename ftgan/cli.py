"""The command line. Each command parses, calls one function and prints; heavy imports wait until then."""

import io
import json
import sqlite3
import sys
import traceback
from contextlib import closing
from dataclasses import asdict
from enum import StrEnum
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ftgan.benchmark.recognition.method_names import METHODS
from ftgan.errors import FtganError
from ftgan.pipeline.options import (
    DEFAULT_GUIDE,
    DEFAULT_RECOGNIZER,
    NEAR_FRONTAL_DEGREES,
    Background,
    Faces,
    Format,
    Framing,
    Method,
)
from ftgan.runtime.process import importing_torch, stop_cleanly_on_interrupts, tune_process

if TYPE_CHECKING:
    from ftgan.benchmark.report.output import Outcome

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
benchmark = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Measure how well it works.")
app.add_typer(benchmark, name="benchmark")

# They are printed as one line, without a traceback.
EXPLAINED_ERRORS = FtganError, OSError, sqlite3.Error


class Kind(StrEnum):
    frontalizer = "frontalizer"
    aligner = "aligner"
    keypoints = "keypoints"
    masks = "masks"
    quality = "quality"
    covers = "covers"
    face3d = "face3d"
    deepface = "deepface"


class Timed(StrEnum):
    frontalize = "frontalize"
    commands = "commands"
    training = "training"


ModelOption = Annotated[Path | None, Option(help="A frontalizer from `ftgan train`. Default: the bundled one.")]
FacesOption = Annotated[Faces, Option(help="Which faces of each photo.")]
RECOGNIZERS = "mobilefacenet, sface, facenet, facenet-vggface2, dlib, FILE.onnx, a DeepFace model, or FILE.py:CLASS."
RecognizerOption = Annotated[str, Option(help=RECOGNIZERS)]
MatcherOption = Annotated[
    str | None, Option(help=f"{RECOGNIZERS} Default: the one that --thresholds names, or else {DEFAULT_RECOGNIZER}.")
]
GuideOption = Annotated[
    str | None, Option(help=f"What guides refining: {DEFAULT_GUIDE} (the default), sface, facenet or FILE.onnx.")
]
ThresholdsOption = Annotated[Path | None, Option(help="A file from `ftgan calibrate -o`.")]
DataArgument = Annotated[list[Path], Argument(help="A dataset, a CSV of image, person and yaw, or people's folders.")]
PeopleOption = Annotated[Path | None, Option(help="Splits by person. Default: people.csv in or above DATA.")]
ConfigOption = Annotated[Path | None, Option(help="A TOML file of settings to put over the preset.")]
WorkersOption = Annotated[int | None, Option(min=0, help="Loading processes. Default: up to 8 a GPU, none on a CPU.")]
DeviceOption = Annotated[str | None, Option(help="Such as cpu or cuda:1. Default: a CUDA GPU if there is one.")]
ReportOption = Annotated[Path, Option("--output", "-o", help="The folder for results.csv and report.html.")]
SplitOption = Annotated[str, Option(help="Which unseen people to measure on, if there are splits: test or val.")]
LabelledArgument = Annotated[
    Path, Argument(help="Photos with landmarks68.csv, .pts or .asf files; or a CSV of points.")
]
RecognizersOption = Annotated[
    list[str] | None,
    Option(help="Repeatable. Default: facenet; dlib if installed; sface or mobilefacenet if downloaded."),
]
MethodsOption = Annotated[list[str] | None, Option(help=f"Repeatable: {', '.join(METHODS)}. Default: all.")]
RefineOption = Annotated[bool, Option("--refine", help="Adjust each picture until it shows the photo's person.")]
KeypointsOption = Annotated[str | None, Option(help="A 68-point model from `ftgan train keypoints`, or fan.")]
JsonLinesOption = Annotated[bool, Option("--json", help="Also print a line of JSON for each face, with its keypoints.")]
FalseAcceptsOption = Annotated[float, Option(metavar="RATE", help="The share of strangers that may match.")]
OutputsOption = Annotated[list[Path] | None, Option(help="Repeatable: a folder of another tool's pictures.")]
FrontalizersOption = Annotated[list[Path] | None, Option(help="Repeatable: a trained frontalizer to add.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"ftgan {version('ftgan')}")
        raise typer.Exit


@app.callback()
def _ftgan(
    _: Annotated[bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    """Turn a face seen from the side into the same person seen from the front."""
    from ftgan.runtime.terminal import show_messages

    show_messages()
    tune_process()


@app.command()
def frontalize(
    sources: Annotated[list[Path], Argument(metavar="SRC...", help="Photos and videos, or folders of them.")],
    out: Annotated[Path, Option("--output", "-o", help="The folder for the pictures and results.csv.")],
    method: Annotated[Method, Option(help="gan repaints, warp only moves pixels, align only crops.")] = Method.gan,
    model: ModelOption = None,
    faces: FacesOption = Faces.largest,
    sheet: Annotated[bool, Option("--sheet", help="Also draw before-and-after sheets.")] = False,
    size: Annotated[
        str | None, Option(metavar="PX|WxH", help="Such as 512 or 413x531, from 64 to 1024. Default: 160.")
    ] = None,
    framing: Annotated[
        Framing, Option(help="head adds the hair and the shoulders; photo turns the head in the whole photo.")
    ] = Framing.face,
    background: Annotated[
        str, Option(help="What is behind the person: photo, plain, transparent, or a colour such as white or 1e90ff.")
    ] = Background.photo.value,
    file_format: Annotated[Format, Option("--format", help="The pictures' file type.")] = Format.png,
    refine: RefineOption = False,
    guide: GuideOption = None,
    combine: Annotated[
        bool, Option("--combine", help="One picture for each folder in SRC, from all it holds.")
    ] = False,
    min_quality: Annotated[float, Option(metavar="Q", help="Give no picture of a face under this, from 0 to 1.")] = 0.0,
    min_yaw: Annotated[
        float, Option(metavar="DEG", help="A face that is turned by less than this is only aligned.")
    ] = NEAR_FRONTAL_DEGREES,
    as_json: JsonLinesOption = False,
    keypoints: KeypointsOption = None,
    device: DeviceOption = None,
) -> None:
    """Write a frontal picture of the face in each photo or video. The same command resumes."""
    with importing_torch():
        from ftgan.commands.frontalize.processes import Processes
        from ftgan.commands.frontalize.run import Request, frontalize_folder, help_frontalize
        from ftgan.pipeline.frontalizer import Frontalizer
        from ftgan.runtime.terminal import be_quiet

    request = Request(sources, out, sheet, combine, file_format, as_json)
    request.check(faces, background)
    with closing(Processes()) as processes:
        frontalizer = Frontalizer(
            method,
            model,
            faces,
            device or processes.device,
            keypoints,
            size=size,
            framing=framing,
            background=background,
            refine=refine,
            guide=guide,
            min_quality=min_quality,
            min_yaw=min_yaw,
        )
        if processes.rank:
            be_quiet()
            help_frontalize(frontalizer, request, processes)
            return
        summary = frontalize_folder(frontalizer, request, processes)
    print(summary, file=sys.stderr if as_json else sys.stdout)
    raise typer.Exit(summary.exit_status)


@app.command()
def verify(
    a: Annotated[Path, Argument(help="A photo.")],
    b: Annotated[Path, Argument(help="Another photo.")],
    recognizer: MatcherOption = None,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
    model: ModelOption = None,
    thresholds: ThresholdsOption = None,
    false_accepts: FalseAcceptsOption = 0.01,
    refine: RefineOption = False,
    guide: GuideOption = None,
    device: DeviceOption = None,
) -> None:
    """Say whether two photos show one person. Exits with 0 if they do, and 1 if not."""
    with importing_torch():
        from ftgan.matching.matcher import Matcher

    try:
        matcher = Matcher(
            recognizer, model, thresholds, device, refine=refine, guide=guide, false_accepts=false_accepts
        )
        result = matcher.verify(a, b)
    except EXPLAINED_ERRORS:
        raise
    except Exception:
        # Python's own status for an error, such as one in a user's recogniser, is 1, which here means "no match".
        traceback.print_exc()
        raise typer.Exit(2) from None
    print(json.dumps(asdict(result)) if as_json else result)
    raise typer.Exit(0 if result.match else 1)


@app.command()
def identify(
    gallery: Annotated[Path, Argument(help="A folder for each known person, or a file named after each.")],
    probes: Annotated[list[Path], Argument(help="Photos and videos, or folders of them.")],
    out: Annotated[Path, Option("--output", "-o", help="The CSV file to write.")],
    recognizer: MatcherOption = None,
    faces: FacesOption = Faces.largest,
    top: Annotated[int, Option(min=1, max=100, metavar="K", help="How many of the nearest people to list.")] = 1,
    as_json: JsonLinesOption = False,
    model: ModelOption = None,
    thresholds: ThresholdsOption = None,
    false_accepts: FalseAcceptsOption = 0.01,
    refine: RefineOption = False,
    guide: GuideOption = None,
    device: DeviceOption = None,
) -> None:
    """Name the people in photos, or say that they are strangers."""
    with importing_torch():
        from ftgan.commands.identify import identify
        from ftgan.matching.matcher import Matcher

    matcher = Matcher(recognizer, model, thresholds, device, refine=refine, guide=guide, false_accepts=false_accepts)
    summary = identify(matcher, gallery, probes, out, faces, top, as_json)
    print(summary, file=sys.stderr if as_json else sys.stdout)
    raise typer.Exit(summary.exit_status)


@app.command()
def embed(
    sources: Annotated[list[Path], Argument(metavar="SRC...", help="Photos and videos, or folders of them.")],
    out: Annotated[Path, Option("--output", "-o", help="The .jsonl or .npz file to write.")],
    recognizer: RecognizerOption = DEFAULT_RECOGNIZER,
    faces: FacesOption = Faces.largest,
    device: DeviceOption = None,
) -> None:
    """Write each face's embedding, to keep in a database of your own."""
    with importing_torch():
        from ftgan.commands.embed import embed
        from ftgan.matching.embedder import Embedder

    summary = embed(Embedder.load(recognizer, device=device), sources, out, faces)
    print(summary)
    raise typer.Exit(summary.exit_status)


@app.command()
def calibrate(
    data: DataArgument,
    recognizer: RecognizerOption = DEFAULT_RECOGNIZER,
    out: Annotated[Path | None, Option("--output", "-o", help="Default: where verify and identify look.")] = None,
    people: PeopleOption = None,
    portraits: Annotated[Path | None, Option(help="Single photos of further people who look alike.")] = None,
    group_by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Repeatable: hold the rate within each value of it in people.csv."),
    ] = None,
    cache: Annotated[Path | None, Option(help="A file that keeps the embeddings for another run.")] = None,
    refine: RefineOption = False,
    guide: GuideOption = None,
    model: ModelOption = None,
    device: DeviceOption = None,
) -> None:
    """Set the thresholds of verify and identify from photos of known people."""
    from ftgan.commands.calibrate import calibrate

    calibration, path = calibrate(
        data,
        recognizer,
        out,
        model=model,
        people=people,
        cache=cache,
        device=device,
        refine=refine,
        guide=guide,
        portraits=portraits,
        group_by=group_by or (),
    )
    print(f"{calibration}\nThresholds: {path}")


@app.command()
def models(
    download: Annotated[list[str] | None, Option(help="First fetch this recogniser, such as mobilefacenet.")] = None,
) -> None:
    """List the weights on this machine, and check them."""
    from ftgan.commands import inventory

    items = list(inventory.inventory(download or []))
    print(*items, sep="\n")
    raise typer.Exit(any(item.failed for item in items))


@app.command()
def export(
    out: Annotated[Path, Option("--output", "-o", help="The .onnx file to write.")],
    pipeline: Annotated[bool, Option("--pipeline", help="All stages, from a photo to its picture.")] = False,
    refine: Annotated[bool, Option("--refine", help="With --pipeline: refine each picture too.")] = False,
    model: ModelOption = None,
    keypoints: KeypointsOption = None,
) -> None:
    """Write the whole pipeline, or else the generator alone, as one ONNX file that needs no torch."""
    if (refine or keypoints) and not pipeline:
        raise FtganError(f"{'--refine' if refine else '--keypoints'} is for the whole pipeline. Add --pipeline.")
    with importing_torch():
        from ftgan.export.generator import export_generator
        from ftgan.export.pipeline import export_pipeline

    if pipeline:
        export_pipeline(out, model, keypoints, refine)
    else:
        export_generator(out, model)
    print(f"The {'pipeline' if pipeline else 'generator'} is {out}")


@app.command()
def serve(
    host: Annotated[str, Option(help="Any but a loopback address needs a secret in FTGAN_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 7860,
    model: ModelOption = None,
    device: DeviceOption = None,
) -> None:
    """Try it in a browser, or over HTTP. By default, only this computer can connect."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "python_multipart"))):
        raise FtganError("The page needs ftgan's extra 'web'. Run: pip install fastapi uvicorn python-multipart")
    from ftgan.commands.web.server import serve

    serve(host, port, model, device)


@benchmark.command()
def recognition(
    data: Annotated[Path, Argument(help="A dataset, a CSV of image, person and yaw, or people's folders.")],
    out: ReportOption,
    recognizer: RecognizersOption = None,
    method: MethodsOption = None,
    guide: GuideOption = None,
    model: FrontalizersOption = None,
    outputs: OutputsOption = None,
    protocol: Annotated[str, Option(help="unseen, everyone, paper-hpid, paper-multipie or setting2.")] = "unseen",
    split: SplitOption = "test",
    ordinary: Annotated[bool, Option("--ordinary", help="Make the probes small, rolled and badly lit.")] = False,
    people: PeopleOption = None,
    device: DeviceOption = None,
) -> None:
    """Measure recognition by yaw, with and without frontalizing. The same command resumes."""
    from ftgan.benchmark.recognition.choices import Choices
    from ftgan.benchmark.recognition.run import Plan, run_benchmark

    choices = Choices(recognizer or (), method or (), model or (), outputs or (), guide)
    _finish(run_benchmark(Plan(data, choices, protocol, split, people, ordinary), out, device))


@benchmark.command()
def pairs(
    data: Annotated[Path, Argument(help="CFP, or the folder that holds a folder for each person.")],
    out: ReportOption,
    pairs: Annotated[Path | None, Option(help="Default: pairs.txt, splits.txt or Protocol/Split/FP.")] = None,
    recognizer: RecognizersOption = None,
    method: MethodsOption = None,
    guide: GuideOption = None,
    model: FrontalizersOption = None,
    outputs: OutputsOption = None,
    frames: Annotated[int, Option(min=1, help="The most frames of a video to pool.")] = 20,
    split: SplitOption = "test",
    people: Annotated[Path | None, Option(help="Splits by person. Default, for CFP only: its people.csv.")] = None,
    device: DeviceOption = None,
) -> None:
    """Measure verification on LFW's, YouTube Faces' or CFP's folds. The same command resumes."""
    from ftgan.benchmark.recognition.choices import Choices
    from ftgan.benchmark.recognition.pairs import PairsPlan, benchmark_pairs

    choices = Choices(recognizer or (), method or (), model or (), outputs or (), guide)
    _finish(benchmark_pairs(PairsPlan(data, choices, pairs, frames, split, people), out, device))


@benchmark.command()
def aligner(
    data: LabelledArgument,
    out: ReportOption,
    model: Annotated[list[Path] | None, Option(help="Repeatable: a trained aligner to add.")] = None,
    split: SplitOption = "test",
    people: PeopleOption = None,
    device: DeviceOption = None,
) -> None:
    """Measure the box aligner: beside the detector and the keypoints, and under noise and occlusion."""
    from ftgan.benchmark.geometry.aligner import benchmark_aligner

    _finish(benchmark_aligner(data, out, model or (), split, people, device))


@benchmark.command()
def keypoints(
    data: LabelledArgument,
    out: ReportOption,
    model: Annotated[list[str] | None, Option(help="Repeatable: a trained keypoint network to add, or fan.")] = None,
    split: SplitOption = "test",
    people: PeopleOption = None,
    device: DeviceOption = None,
) -> None:
    """Compare keypoint networks with the bundled hourglass, by yaw."""
    from ftgan.benchmark.geometry.keypoints import benchmark_keypoints

    _finish(benchmark_keypoints(data, out, model or (), split, people, device))


def _finish(outcome: "Outcome") -> None:
    print(outcome)
    raise typer.Exit(1 if outcome.unread else 0)


@benchmark.command()
def speed(
    data: Annotated[list[Path], Argument(help="Photos. For the training step, what `ftgan train frontalizer` takes.")],
    out: Annotated[Path, Option("--output", "-o", help="The folder for the three tables.")],
    only: Annotated[Timed | None, Option(help="Time frontalize's stages, every command, or training.")] = None,
    photos: Annotated[int, Option(min=1, help="The most photos to time on.")] = 200,
    config: ConfigOption = None,
    steps: Annotated[int | None, Option(min=1, help="Steps to time. Default: 50 on a GPU, 2 on a CPU.")] = None,
    device: DeviceOption = None,
) -> None:
    """Time the commands and the paper's training step, each beside a stock baseline."""
    from ftgan.benchmark.speed.frontalize import time_frontalize
    from ftgan.benchmark.speed.scenes import choose_photos
    from ftgan.benchmark.speed.training import time_training, trainable
    from ftgan.commands.speed import frontalize_command, time_commands

    chosen = [] if only == Timed.training else choose_photos(data, photos)
    if only in (None, Timed.frontalize):
        print(time_frontalize(chosen, out, device, frontalize_command))
    if only in (None, Timed.commands):
        print(time_commands(chosen, out, device))
    if only == Timed.training or (only is None and trainable(data)):
        print(time_training(data, out, config, steps))


@app.command()
def train(
    kind: Annotated[Kind, Argument(help="What to train.")],
    run: Annotated[Path, Option("--output", "-o", help="The run's folder. The same command resumes it.")],
    data: Annotated[
        list[Path] | None, Argument(help="A dataset, a CSV list, people's folders, or two unpaired folders.")
    ] = None,
    portraits: Annotated[Path | None, Option(help="A folder of single photos, which are turned in 3D.")] = None,
    head: Annotated[Path | None, Option(help="A clone of ICT-FaceKit. Default: in the model folder.")] = None,
    preset: Annotated[str, Option(help="Named settings, such as paper. A wrong name lists them.")] = "default",
    config: ConfigOption = None,
    steps: Annotated[int | None, Option(min=1, help="The run's length.")] = None,
    checkpoint_every: Annotated[int, Option(min=1, help="Steps between checkpoints.")] = 100,
    people: PeopleOption = None,
    protocol: Annotated[str | None, Option(help="Train on what paper-hpid, paper-multipie or setting2 does.")] = None,
    init: Annotated[Path | None, Option(help="A model to start from, or bundled.")] = None,
    workers: WorkersOption = None,
) -> None:
    """Train one of the pipeline's models."""
    from ftgan.training.job import Job
    from ftgan.training.run import choose_settings, train

    job = Job(kind, data or [], run, people, protocol, init, checkpoint_every, workers, preset, portraits, head)
    train(job, choose_settings(kind, preset, config, steps, run, fine_tuning=bool(init)))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    stop_cleanly_on_interrupts()
    try:
        app(prog_name="ftgan")
    except EXPLAINED_ERRORS as error:
        named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
        print(f"ftgan: {named or error}", file=sys.stderr)
        sys.exit(2)
