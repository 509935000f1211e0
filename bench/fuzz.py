"""Fuzzes one parser with atheris: python bench/fuzz.py TARGET [MINUTES]

The targets are those of tests/fuzz_targets.py. A run goes on past faults: it prints each kind once
and keeps its case in build/fuzz/TARGET/, as libFuzzer does for a hang. Give such a file in place
of MINUTES to run it again.
"""

import logging
import os
import random
import sys
import traceback
from pathlib import Path

import atheris
import msgpack

ROOT = Path(__file__).parent.parent
WORK = ROOT / "build" / "fuzz"
MAX_CASE_BYTES = 1 << 17

# Unchecked, a kernel's index out of bounds is silent. numba's cache cannot tell the builds apart.
os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(WORK / "numba"))
sys.path.append(str(ROOT / "tests"))

from fuzz_targets import TARGETS  # noqa: E402
from mutation import mutated  # noqa: E402


def instrument() -> None:
    """The plain functions of the parsing layers. numba cannot compile instrumented ones."""
    layers = ("streamcodec.codec", "streamcodec.models", "streamcodec.net")
    for name, module in list(sys.modules.items()):
        # atheris never frees a comparison's result, and `weights` compares whole tensors.
        if name.startswith(layers) and not name.endswith(".weights"):
            own = [x for x in vars(module).values() if getattr(x, "__module__", None) == name]
            methods = [x for each in own if isinstance(each, type) for x in vars(each).values()]
            for each in own + methods:
                if isinstance(function := getattr(each, "__func__", each), type(instrument)):
                    atheris.instrument_func(function)


def main(name: str, minutes: str = "10") -> None:
    target, folder, kinds = TARGETS[name], WORK / name, set()
    if Path(minutes).is_file():
        target.run(*msgpack.unpackb(Path(minutes).read_bytes()))
        return

    def run(case: bytes) -> None:
        try:
            if case:
                target.run(*msgpack.unpackb(case))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            kind = f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
            if kind not in kinds:
                kinds.add(kind)
                (folder / kind).write_bytes(case)
                print(f"FAULT {folder / kind}\n{traceback.format_exc()}", file=sys.stderr)

    def mutate(case: bytes, max_size: int, seed: int) -> bytes:
        rng = random.Random(seed)
        setting, items = msgpack.unpackb(case) if case else rng.choice(seeds)
        items = mutated(items, rng, lambda data: atheris.Mutate(data or b"\0", len(data) + 64))
        changed = msgpack.packb([setting, items])
        return changed if len(changed) <= max_size else case

    logging.disable()
    (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds := target.seeds()):
        (corpus / f"seed-{number}").write_bytes(case := msgpack.packb(seed))
        run(case)  # compiling is no hang
    instrument()
    options = {
        "max_total_time": round(60 * float(minutes)),
        "max_len": MAX_CASE_BYTES,
        "timeout": 60,
        "artifact_prefix": f"{folder}/",
        "print_final_stats": 1,
    }
    flags = [f"-{option}={value}" for option, value in options.items()]
    atheris.Setup([sys.argv[0], str(corpus), *flags], run, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
