"""What must be true of the process before any training library is imported."""

import os
from importlib.util import find_spec

from app.errors import LatecastError

LIBRARIES = ("matplotlib", "onnx", "scipy", "tensorflow", "tf2onnx")


def prepare() -> None:
    if absent := [name for name in LIBRARIES if find_spec(name) is None]:
        raise LatecastError(
            f"Training needs libraries that are not installed ({', '.join(absent)}). "
            "Install latecast with its train extra: in its checkout, `pip install '.[train]'`."
        )
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # oneDNN announces itself whatever the log level, and its order of sums differs between processors.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
