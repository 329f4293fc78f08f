"""A run's directory: claiming it, committing to it atomically, and loading from it.

Files are written first and `run.json`, which names them, is replaced last. A kill at any moment
therefore leaves the last committed iteration whole.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import filelock
import keras
import numpy as np

from adanet_keras.encoding import Encoder
from adanet_keras.ensemble.archive import save_compressed
from adanet_keras.ensemble.ensemble import Ensemble
from adanet_keras.errors import InputError
from adanet_keras.search.run import RECORD, Run, damaged
from adanet_keras.subnetworks.member import Member

_LOCK = ".lock"
_DRAFT = ".run.json.partial"
_ENCODER = "encoder.json"
_MEMBERS = "members"


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def claim(self, fresh: Run) -> Iterator[Run]:
        """Locks the directory, and gives the run to continue: the stored one, or else `fresh`."""
        self._stored(fresh)
        existed = self.path.exists()
        lock = filelock.FileLock(self.path / _LOCK, blocking=False)
        with self._writing():
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except filelock.Timeout:
                raise InputError(f"Another process is training in {self.path}.") from None
        try:
            if (run := self._stored(fresh)) is None:
                with self._writing():
                    self._replace_record(run := fresh)
            yield run
        finally:
            self._clear_if_unused(existed)
            lock.release()

    def commit(self, run: Run, encoder: Encoder, members: Sequence[Member]) -> Run:
        """Stores the run with these members, and returns it as stored."""
        with self._writing():
            (self.path / _MEMBERS).mkdir(exist_ok=True)
            if _ENCODER not in run.files:
                (self.path / _ENCODER).write_text(json.dumps(encoder.to_json()))
            names = [_ENCODER]
            for member in members:
                model, logits = _files_of(member.name)
                names += [model, logits]
                if model not in run.files:
                    save_compressed(member.model, self.path / model)
                    np.save(self.path / logits, member.held_out_logits)
            run = replace(run, files={n: run.files.get(n) or self._sealed(n) for n in names})
            self._replace_record(run)
            for path in (self.path / _MEMBERS).glob("t[0-9]*_*"):
                if path.suffix in (".keras", ".npy") and f"{_MEMBERS}/{path.name}" not in names:
                    path.unlink()
        return run

    def load(self, run: Run) -> Ensemble:
        """Reads a run's ensemble. Nothing in the directory runs as code."""
        encoder = Encoder.from_json(json.loads(self._verified(run, _ENCODER).read_bytes()))
        members = []
        for report in run.members:
            model_path, logits_path = (self._verified(run, n) for n in _files_of(report.name))
            try:
                model = keras.saving.load_model(model_path, compile=False, safe_mode=True)
            except (TypeError, ValueError) as error:
                raise InputError(
                    "A member must be made of stock or registered Keras layers; import the module "
                    f"that registers yours. Received: {model_path} ({str(error)[:300]})"
                ) from error
            logits = np.load(logits_path, allow_pickle=False)
            weight = np.array(report.weight, float)
            members.append(Member(report.name, model, report.complexity, logits, weight))
        return Ensemble(encoder, members, np.array(run.iterations[-1].bias))

    def _stored(self, fresh: Run) -> Run | None:
        """Returns the run to resume, if there is one. Anything else in the way is refused."""
        if not self.path.exists():
            return None
        advice = "choose another model_dir, or delete this one"
        if not self.path.is_dir():
            raise InputError(f"model_dir must be a directory. Received: the file {self.path}")
        if not (self.path / RECORD).exists():
            if others := sorted({p.name for p in self.path.iterdir()} - {_LOCK, _DRAFT}):
                raise InputError(
                    f"model_dir must be new, empty or a run to resume; {advice}. "
                    f"Received: {self.path}, which holds {', '.join(map(repr, others[:5]))}"
                )
            return None
        stored = Run.read(self.path)
        if not stored.iterations:
            return None
        if stored.settings.get("streamed", False) != fresh.settings["streamed"]:
            raise InputError(
                f"{self.path} holds a run on other data, or one that was "
                f"{'not ' * fresh.settings['streamed']}streamed; set stream_above, {advice}."
            )
        if stored.data != fresh.data or stored.schema["targets"] != fresh.schema["targets"]:
            raise InputError(f"{self.path} holds a run on other data or labels; {advice}.")
        for name, value in stored.settings.items():
            if fresh.settings.get(name, value) != value:
                raise InputError(
                    f"{self.path} holds a run with other settings, {name}={value!r}; {advice}. "
                    f"Received: {name}={fresh.settings[name]!r}"
                )
        return stored

    def _clear_if_unused(self, existed: bool) -> None:
        """Takes back what a run left that failed before its first commit."""
        with suppress(InputError, OSError):
            if not Run.read(self.path).iterations:
                shutil.rmtree(self.path / _MEMBERS, ignore_errors=True)
                for name in (_ENCODER, _DRAFT, RECORD, _LOCK):
                    (self.path / name).unlink(missing_ok=True)
                if not existed:
                    self.path.rmdir()

    def _replace_record(self, run: Run) -> None:
        (self.path / _DRAFT).write_text(run.to_text())
        self._sealed(_DRAFT)
        (self.path / _DRAFT).replace(self.path / RECORD)

    def _sealed(self, name: str) -> str:
        """Flushes a file to the disk and returns its hash."""
        with (self.path / name).open("r+b") as file:
            os.fsync(file.fileno())
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _verified(self, run: Run, name: str) -> Path:
        path = self.path / name
        try:
            with path.open("rb") as file:
                intact = hashlib.file_digest(file, "sha256").hexdigest() == run.files.get(name)
        except OSError as error:
            raise damaged(path, str(error.strerror)) from error
        if not intact:
            raise damaged(path, "its content has changed")
        return path

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror or error}. Finished iterations are "
                "safe, and the same command resumes."
            ) from error


class ChiefsDirectory(RunDirectory):
    """The directory as a worker other than the chief sees it: to resume from, never to write."""

    @contextmanager
    def claim(self, fresh: Run) -> Iterator[Run]:
        yield self._stored(fresh) or fresh

    def commit(self, run: Run, encoder: Encoder, members: Sequence[Member]) -> Run:
        return run


def _files_of(member: str) -> tuple[str, str]:
    return f"{_MEMBERS}/{member}.keras", f"{_MEMBERS}/{member}.npy"
