"""`ftgan embed`: each face's embedding, for a database of the user's own."""

from collections.abc import Sequence
from pathlib import Path

from ftgan.commands.embedded_sources import EmbeddedSources, Row
from ftgan.commands.embedding_files import writing_embeddings
from ftgan.commands.summary import Summary
from ftgan.matching.choosing import find_calibration
from ftgan.matching.embedder import Embedder
from ftgan.matching.template import Template
from ftgan.pipeline.options import Faces
from ftgan.pipeline.stages.locate.located import Located


def embed(embedder: Embedder, sources: Sequence[Path], out: Path, faces: str = "largest") -> Summary:
    """A face is embedded as the matcher would embed it. A recogniser without thresholds gets the photo itself."""
    calibration = find_calibration(embedder.recognizer, embedder.frontalizer.digest)

    def templates_of(found: Sequence[Located]) -> list[Template]:
        return embedder.templates(found, [calibration.share_at(face.yaw) if calibration else 0.0 for face in found])

    embedded = EmbeddedSources(embedder, templates_of, sources, faces == Faces.all)
    summary = embedded.summary(out)
    with writing_embeddings(out) as write:
        for path, row in embedded.rows(_rows, summary):
            write({"source": path.as_posix(), "face": None, **row, "recognizer": embedder.recognizer.name})
    return summary


def _rows(path: Path, templates: list[Template]) -> list[Row]:
    return [{"status": template.refusal_status or "embedded", **template.to_dict()} for template in templates]
