"""What must be true of the process before any training library is imported."""

import ctypes
import os
import platform
from importlib.util import find_spec

from app.errors import LatecastError

LIBRARIES = ("matplotlib", "onnx", "scipy", "tensorflow", "tf2onnx")
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # as glibc's malloc.h numbers them


def prepare() -> None:
    if absent := [name for name in LIBRARIES if find_spec(name) is None]:
        raise LatecastError(
            f"Training needs libraries that are not installed ({', '.join(absent)}). "
            "Install latecast with its train extra: in its checkout, `pip install '.[train]'`."
        )
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # oneDNN announces itself whatever the log level, and its order of sums differs between processors.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    _keep_freed_memory()


def _keep_freed_memory() -> None:
    """Otherwise glibc gives each update's tensors back to the system, and a third of its time goes on page faults."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_TRIM_THRESHOLD, 256 * 2**20)
