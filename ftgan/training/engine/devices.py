"""Setting up Accelerate: the device, the precision and the other processes."""

import os
from datetime import timedelta

import torch
from accelerate import Accelerator, AutocastKwargs, DistributedDataParallelKwargs, InitProcessGroupKwargs

from ftgan.training.engine.task import Settings

MOST_WORKERS = 8


def uses_bf16(settings: Settings) -> bool:
    suits = torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
    return settings.precision == "bf16" or (settings.precision == "auto" and suits)


def make_accelerator(settings: Settings) -> Accelerator:
    handlers = [
        # Accelerate fixes one precision for the whole process, so fp32 is bf16 with autocast turned off.
        AutocastKwargs(enabled=uses_bf16(settings)),
        # The warm start leaves the reverse generator out.
        DistributedDataParallelKwargs(find_unused_parameters=True),
        # The others wait while the first process prepares the faces, which takes a day for Multi-PIE.
        InitProcessGroupKwargs(timeout=timedelta(days=7)),
    ]
    return Accelerator(cpu=not torch.cuda.is_available(), mixed_precision="bf16", kwargs_handlers=handlers)


def default_workers(device: torch.device) -> int:
    """None on the CPU, whose cores are busy training."""
    if device.type == "cpu":
        return 0
    return min(MOST_WORKERS, (os.cpu_count() or 1) // torch.cuda.device_count())
