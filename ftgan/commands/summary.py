"""What a command that works through many photos says at its end."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ftgan.files.video import VIDEO_EXTRA
from ftgan.runtime.terminal import counted


@dataclass
class Summary:
    results: Path
    photos: int
    passed_over: int
    other_unread: int = 0
    """Unreadable files that have no row in the results."""
    videos: int = 0
    statuses: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    @property
    def exit_status(self) -> int:
        unread = self.statuses["unreadable"] + self.statuses["too_large"]
        undone = unread + self.statuses["needs_download"]
        if unread == self.photos + self.videos or undone == self.statuses.total():
            return 2
        return 1 if undone or self.other_unread else 0

    def note_unread_videos(self, count: int) -> None:
        """Among the files that were passed over."""
        if count:
            self.notes.append(f"Among them: {counted(count, 'video')}. {VIDEO_EXTRA}")

    def __str__(self) -> str:
        parts = ", ".join(f"{number} {status.replace('_', ' ')}" for status, number in self.statuses.most_common())
        kinds = [counted(number, kind) for number, kind in ((self.photos, "photo"), (self.videos, "video")) if number]
        lines = [f"{' and '.join(kinds)}: {parts}."]
        if self.passed_over:
            lines.append(f"Passed over: {counted(self.passed_over, 'file')} (not photos, hidden, or earlier outputs).")
        return "\n".join([*lines, *self.notes, f"Results: {self.results}"])
