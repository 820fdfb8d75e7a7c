"""Where the networks run, and in what precision."""

import logging
import os
import platform
from functools import cache

import torch

from ftgan.errors import FtganError
from ftgan.runtime.terminal import counted

log = logging.getLogger(__name__)


def choose_device(name: str | torch.device | None) -> torch.device:
    """The named device, or else a CUDA GPU if there is one that works."""
    if name:
        return _working(name)
    if torch.cuda.is_available():
        try:
            return _working("cuda")
        except FtganError as error:
            _warn_once(f"{error}. The CPU is used instead. Another build of torch may support this GPU.")
    return torch.device("cpu")


def _working(name: str | torch.device) -> torch.device:
    try:
        device = torch.device(name)
        # A sum runs a kernel, which fails on a GPU that this torch was not built for.
        torch.ones(1, device=device).sum().cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise FtganError(f"Device '{name}' can't be used: {str(error).splitlines()[0].split('. ')[0]}") from None
    return device


@cache
def _warn_once(message: str) -> None:
    log.warning(message)


@cache
def survive_forks() -> None:
    """Once torch has used its threads, a forked process would wait for them for ever. It gets a single one."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def float32_only() -> bool:
    """Whether the user wants torch's plain arithmetic, however slow."""
    return os.environ.get("FTGAN_FLOAT32", "") not in ("", "0")


def half_precision(device: torch.device) -> torch.autocast:
    """fp16 on a CUDA GPU, and no change elsewhere."""
    return torch.autocast("cuda", torch.float16, enabled=device.type == "cuda" and not float32_only())


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()} {device.type.upper()}, {counted(torch.get_num_threads(), 'thread')}"
