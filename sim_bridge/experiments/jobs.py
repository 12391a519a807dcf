"""Run many jobs, keep each result on disk as it comes, and never run one twice."""

import functools
import hashlib
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from sim_bridge.experiments import workers
from uav_agent.errors import InputError, RunError
from uav_agent.system.files import replacing

MAX_JOBS = 10_000
_RESULT_FILE = "result.json"


class _Stored(msgspec.Struct):
    spec: Any
    seconds: float
    result: msgspec.Raw


class _Outcome(NamedTuple):
    files: dict[str, bytes]  # for the job's folder, the result last
    error: InputError | RunError | None = None


@dataclass(frozen=True)
class Runner:
    """Where jobs run, and where their results are kept."""

    folder: Path
    processes: int = 0  # on this machine; with none, jobs run in the caller's own process
    address: str | None = None  # of a Ray cluster, to use instead
    device: str = "cpu"  # for jobs that train; on Ray, any other reserves a GPU for each
    report: Callable[[str], None] = lambda _: None

    def run[Spec, Result](
        self, function: Callable[[Spec, Path], Result], specs: Sequence[Spec], kind: type[Result]
    ) -> list[Result]:
        """`function(spec, folder)` for each of `specs`, in their order.

        `function` is at a module's top level, and its result depends on the spec alone. Both must
        be types that msgspec can write as JSON. The folder is the job's own: a checkpoint left
        there is found again after an interruption, except on Ray, which brings back only models.
        """
        if len(specs) > MAX_JOBS:
            raise InputError(f"{len(specs):,} jobs are over the limit of {MAX_JOBS:,}")
        folders = [self.job_folder(function, spec) for spec in specs]
        waiting = {
            folder: spec
            for folder, spec in zip(folders, specs, strict=True)
            if not (folder / _RESULT_FILE).exists()
        }
        total = len(set(folders))
        if len(waiting) < total:
            self.report(f"{total - len(waiting)} of {total} jobs were done before")
        if waiting and (
            outdated := {f.parent for f in self.folder.glob(f"jobs/*/{_RESULT_FILE}")} - {*folders}
        ):
            self.report(
                f"{len(outdated)} earlier jobs had other settings, files or code, and are not used"
            )
        if waiting:
            self._complete(function, waiting, total)
        return [_read(folder / _RESULT_FILE, kind) for folder in folders]

    def job_folder[Spec](self, function: Callable[[Spec, Path], object], spec: Spec) -> Path:
        from sim_bridge.scenario.fingerprints import (
            own_fingerprint,  # workers set their threads first
        )

        identity = msgspec.json.encode(
            [own_fingerprint(), function.__qualname__, spec], order="deterministic"
        )
        return self.folder / "jobs" / hashlib.sha256(identity).hexdigest()[:16]

    def _complete[Spec](
        self, function: Callable[[Spec, Path], object], waiting: dict[Path, Spec], total: int
    ) -> None:
        calls = {
            folder: functools.partial(_execute, function, spec, None if self.address else folder)
            for folder, spec in waiting.items()
        }
        if self.address:
            outcomes = workers.on_ray(calls, self.address, gpu=self.device != "cpu")
        else:
            outcomes = workers.on_this_machine(calls, self.processes, self.report)
        done, failures, started_s = total - len(waiting), [], time.monotonic()
        with closing(outcomes):
            for folder, (files, error) in outcomes:
                if isinstance(error, InputError):
                    raise error
                if error:
                    failures.append(f"{folder}: {error}")
                    self.report(f"a job failed, and the rest go on. {failures[-1]}")
                    continue
                _store(folder, files)
                done += 1
                self.report(f"{done} of {total} jobs done, {time.monotonic() - started_s:.0f} s")
        if failures:
            raise RunError(f"{len(failures)} of {total} jobs failed; the first is {failures[0]}")


def _execute[Spec](
    function: Callable[[Spec, Path], object], spec: Spec, folder: Path | None
) -> _Outcome:
    if folder is None:  # a cluster's nodes need share no disk
        with tempfile.TemporaryDirectory() as scratch:
            files, error = _execute(function, spec, Path(scratch))
            kept = (path for path in Path(scratch).iterdir() if path.suffix in (".onnx", ".pt"))
            models = {path.name: path.read_bytes() for path in kept}
            return _Outcome(models | files, error)
    folder.mkdir(parents=True, exist_ok=True)
    started_s = time.monotonic()
    try:
        result = msgspec.Raw(msgspec.json.encode(function(spec, folder), enc_hook=_plain))
    except (InputError, RunError) as error:
        return _Outcome({}, error)
    stored = _Stored(spec, time.monotonic() - started_s, result)
    return _Outcome({_RESULT_FILE: msgspec.json.encode(stored)})


def _plain(array: Any) -> object:
    return array.tolist()


def _store(folder: Path, files: dict[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(content)


def _read[Result](path: Path, kind: type[Result]) -> Result:
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=_Stored)
        return msgspec.json.decode(stored.result, type=kind)
    except msgspec.DecodeError as error:
        raise RunError(f"{path} is damaged ({error}); delete it to run that job again") from None
