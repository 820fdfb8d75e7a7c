"""The processes that `accelerate launch` starts, and which of them takes which photo."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

import torch
from torch import distributed

from ftgan.errors import FtganError
from ftgan.files.sources import Entry

Share = TypeVar("Share")


class Processes:
    """Without a launcher, there is only this one."""

    def __init__(self) -> None:
        self.rank, self.size = 0, 1
        if int(os.environ.get("WORLD_SIZE", 1)) > 1 and distributed.is_torchelastic_launched():
            if os.environ["LOCAL_WORLD_SIZE"] != os.environ["WORLD_SIZE"]:
                raise FtganError("frontalize shares a folder between the processes of one machine only.")
            # Only tallies pass between them, and one may finish long before another.
            distributed.init_process_group("gloo", timeout=timedelta(days=7))
            self.rank, self.size = distributed.get_rank(), distributed.get_world_size()

    @property
    def device(self) -> str | None:
        """This process's own GPU, if there are several processes."""
        return f"cuda:{self.rank % torch.cuda.device_count()}" if self.size > 1 and torch.cuda.is_available() else None

    def takes(self, entry: Entry) -> bool:
        """By name, so that photos that want the same output name are named in order."""
        return zlib.crc32(os.fsencode(entry.relative.parent / entry.relative.stem)) % self.size == self.rank

    def barrier(self) -> None:
        """Wait for all."""
        with _all_running():
            distributed.barrier()

    def gather(self, own: Share) -> list[Share]:
        """Wait for all, and give what each brought."""
        shares = [own] * self.size
        with _all_running():
            distributed.all_gather_object(shares, own)
        return shares

    def close(self) -> None:
        if self.size > 1:
            distributed.destroy_process_group()


@contextmanager
def _all_running() -> Iterator[None]:
    try:
        yield
    except RuntimeError:
        raise FtganError("Another of the processes stopped. The same command resumes.") from None
