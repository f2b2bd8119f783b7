"""The libraries that derivation, binning and the scorecard are compared with, each in a process of its own."""

import os
import pickle
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from benchmarks.environments import python_with

_FRAMES = ("polars==2.2.0", "duckdb==2.0.1", "numpy", "pyarrow")
REQUIREMENTS = {
    "Polars": _FRAMES,
    "DuckDB": _FRAMES,
    "featuretools": ("featuretools==1.31.0", "pandas<3", "setuptools<80", "pyarrow"),
    "toad": ("toad==0.1.7", "numpy", "pandas<3", "scipy", "scikit-learn", "joblib", "seaborn"),
    "OptBinning": ("optbinning==1.0.0",),
}
# One thread gives each library its most work per CPU second, which is what is compared.
_ONE_THREAD = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class Library:
    def __init__(self, name: str) -> None:
        self.name, requirements = name, REQUIREMENTS[name]
        self.label = next(f"{name} {each.split('==')[1]}" for each in requirements if each.startswith(name.lower()))
        command = [python_with(*requirements), Path(__file__).parent / "peers" / "host.py", f"with_{name.lower()}"]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | _ONE_THREAD
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._process.__exit__(*error)

    def call(self, function: str, *arguments: Any) -> tuple[Any, float]:
        """The function's result, and the CPU seconds that it took. Sending either way is not counted."""
        assert self._process.stdin and self._process.stdout
        pickle.dump((function, arguments), self._process.stdin)
        self._process.stdin.flush()
        result, seconds = pickle.load(self._process.stdout)
        return result, seconds


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return function(*arguments), time.process_time() - start
