"""Trained models with all that serving them takes, as an immutable, checksummed set of files."""

import hashlib
import importlib
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import orjson

from app.errors import LatecastError
from app.history.moments import Moments
from app.history.policy import Policy
from app.models.predictor import Files, Predictor
from app.models.reference import Reference
from app.models.vectors import disagreements, write_vectors

FORMAT = 1
MODELS = ("overdue", "default")
MANIFEST = "manifest.json"


class BadBundle(LatecastError):
    code = "invalid_bundle"
    title = "The model bundle is not valid"

    def __init__(self, fault: str) -> None:
        super().__init__(f"The model bundle was refused: {fault}. Restore it from a backup, or train again.")


@dataclass(frozen=True)
class Bundle:
    version: str
    files: Files  # by path within the bundle's folder
    policy: Policy
    models: Mapping[str, Predictor]  # only those that the data allowed
    references: Mapping[str, Reference]
    training: Mapping[str, Any]
    metrics: Mapping[str, Mapping[str, Any]]

    @classmethod
    def load(cls, files: Files) -> Self:
        """Check every file, and that this code gives the answers that training did. That also warms the models."""
        version, files = _checked(files)
        try:
            policy = Policy.model_validate_json(files["policy.json"])
            models = {name: load_model(name, part, policy) for name in MODELS if (part := _within(name, files))}
            references = {name: Reference.model_validate_json(files[f"references/{name}.json"]) for name in models}
            differing = disagreements(files["vectors.json"], models)
        except Exception as error:  # each model's library has errors of its own
            cause = f"{type(error).__name__}: {error}".partition("\n")[0]
            raise BadBundle(f"its files are whole, but this release cannot read it ({cause})") from error
        if differing:
            raise BadBundle(f"this release does not reproduce its test vectors ({', '.join(differing)})")
        training, metrics = orjson.loads(files["training.json"]), orjson.loads(files["metrics.json"])
        return cls(version, files, policy, models, references, training, metrics)

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.load(read_files(folder))

    @classmethod
    def export(
        cls,
        *,
        models: Mapping[str, Files],
        policy: Policy,
        references: Mapping[str, Reference],
        training: Mapping[str, Any],
        metrics: Mapping[str, Mapping[str, Any]],
        vectors: Moments,
    ) -> Self:
        """`vectors` must be made up: a bundle holds no real borrower."""
        loaded = {name: load_model(name, part, policy) for name, part in models.items()}
        files = {f"{folder}/{name}": content for folder, part in models.items() for name, content in part.items()}
        files["vectors.json"] = write_vectors(vectors, loaded)
        files |= {f"references/{name}.json": found.model_dump_json().encode() for name, found in references.items()}
        files["policy.json"] = _json(policy.model_dump(mode="json"))
        files |= {"training.json": _json(training), "metrics.json": _json(metrics)}
        return cls.load(files | {MANIFEST: manifest_of(files)})

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's workers are sent the files, and load them as any other process does."""
        return type(self).load, (dict(self.files),)

    def write(self, folder: Path) -> None:
        """The folder appears whole or not at all. One that is already there is replaced."""
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
            draft = Path(scratch) / folder.name
            for name, content in self.files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(content)
            shutil.rmtree(folder, ignore_errors=True)
            draft.rename(folder)


def load_model(name: str, files: Files, policy: Policy) -> Predictor:
    # Imported on demand, so that a bundle without a model does not wait for that model's libraries.
    model: Predictor = importlib.import_module(f"app.models.{name}").load(files, policy)
    return model


def read_files(folder: Path) -> dict[str, bytes]:
    if not folder.is_dir():
        raise BadBundle(f"there is no folder {folder}")
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def manifest_of(files: Files) -> bytes:
    checksums = {name: _checksum(content) for name, content in files.items() if name != MANIFEST}
    return _json({"format": FORMAT, "version": _version(checksums), "sha256": checksums})


def _checked(files: Files) -> tuple[str, Files]:
    """The version, and the files that the manifest lists. Strays, such as a file manager leaves, are left out."""
    try:
        manifest = orjson.loads(files[MANIFEST])
        if manifest["format"] != FORMAT:
            raise BadBundle(f"it has format {manifest['format']}, and this release reads format {FORMAT}")
        version, checksums = manifest["version"], dict(manifest["sha256"])
    except (KeyError, TypeError, ValueError):
        raise BadBundle(f"{MANIFEST} is missing or damaged") from None
    if version != _version(checksums):
        raise BadBundle(f"{MANIFEST} has been altered")
    for name, checksum in checksums.items():
        if name not in files:
            raise BadBundle(f"{name} is missing")
        if _checksum(files[name]) != checksum:
            raise BadBundle(f"{name} is cut off or altered")
    return version, {name: files[name] for name in (MANIFEST, *checksums)}


def _within(folder: str, files: Files) -> Files:
    prefix = f"{folder}/"
    return {name.removeprefix(prefix): content for name, content in files.items() if name.startswith(prefix)}


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _version(checksums: Mapping[str, str]) -> str:
    return _checksum(_json(checksums))[:12]


def _json(content: Mapping[str, Any]) -> bytes:
    return orjson.dumps(content, option=orjson.OPT_SORT_KEYS | orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
