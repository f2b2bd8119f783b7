"""Gives each peer an environment of its own, outside the checkout."""

import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path


def python_with(*requirements: str) -> Path:
    """The interpreter of an environment that holds these packages. It is made once, and then reused."""
    name = hashlib.sha256(" ".join(requirements).encode()).hexdigest()[:12]
    folder = Path(tempfile.gettempdir()) / "latecast-peers" / name
    python, finished = folder / "bin" / "python", folder / "requirements.txt"
    if not finished.exists():
        print(f"Installing {', '.join(requirements)}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", *requirements], check=True)
        finished.write_text("\n".join(requirements))
    return python
