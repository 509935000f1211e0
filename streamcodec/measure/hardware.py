"""Naming the machine that a figure was measured on."""

import functools
import os
import platform

import cpuinfo  # type: ignore[import-untyped]


@functools.cache
def describe() -> str:
    """One line: the processor, its logical cores, the system and Python."""
    processor = cpuinfo.get_cpu_info().get("brand_raw", platform.machine())
    return (
        f"{processor}, {os.cpu_count()} logical cores, {platform.system()} {platform.machine()}, "
        f"Python {platform.python_version()}"
    )
