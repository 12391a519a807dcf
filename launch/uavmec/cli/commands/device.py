import statistics
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from uav_agent.errors import InputError
from uav_agent.net.sockets import DEVICES_ENDPOINT
from uav_agent.system.files import claim_output, replacing
from uav_agent.system.signals import stop_on_signals
from uavmec.cli import peer_options as peers
from uavmec.cli.options import Force, Json, Keys, Seed
from uavmec.cli.terminal import finish
from uavmec.console import say
from uavmec.library.result import TextTable

if TYPE_CHECKING:
    from uav_agent.offload.load import Tally


def device(
    files: Annotated[
        list[Path] | None, Argument(help="Each file is one task. With none, a random load.")
    ] = None,
    out: Annotated[
        Path | None, Option(help="A folder for each FILE's result, as FILE.result.")
    ] = None,
    name: peers.PeerName = None,
    agent: peers.Agent = DEVICES_ENDPOINT,
    tasks: peers.Tasks = None,
    keys: Keys = None,
    at: peers.At = None,
    lat_lon: peers.LatLon = None,
    gpsd: peers.Gpsd = None,
    nmea: peers.Nmea = None,
    load_mbit_s: Annotated[float, Option(min=1e-4, max=1000, help="Of the random load.")] = 0.5,
    task_kbit: Annotated[float, Option(min=1, max=128_000, help="Of the random load.")] = 100,
    seconds: Annotated[
        float | None, Option(min=0, help="Stop after this.", show_default="when service ends")
    ] = None,
    buffer_mbit: Annotated[float, Option(help="Tasks that do not fit are refused.")] = 20,
    timeout_s: Annotated[float, Option(help="A task fails if it takes longer.")] = 300,
    local_worker: Annotated[
        str | None, Option(metavar="FILE.py:NAME", help="Also compute here, between grants.")
    ] = None,
    limit_rate: Annotated[
        bool, Option("--limit-rate", help="Upload no faster than the channel model allows.")
    ] = False,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Be a real device: offload files, or a random load, to the drone."""
    from uav_agent.offload import Device
    from uav_agent.offload.load import Tally, offer_load, offload_files

    outputs = _claim_results(files or [], out, buffer_mbit, force)
    stop, tally, shown = stop_on_signals(), Tally(), {}
    with Device(
        name,
        position=peers.locator(at, lat_lon, gpsd, nmea),
        agent=agent,
        tasks=tasks,
        keys=keys,
        buffer_mbit=buffer_mbit,
        timeout_s=timeout_s,
        local_worker=local_worker,
        limit_rate=limit_rate,
    ) as client:
        started_s, state = time.monotonic(), ""

        def finished() -> bool:
            nonlocal state
            if refusal := client.refusal:
                raise InputError(f"{refusal} (--name, or that of its key)")
            elapsed_s = time.monotonic() - started_s
            if elapsed_s > 0.5 and state != (state := client.state):
                say(f"{client.name}: {state}")
            over = client.service_over and not (files and local_worker)
            return stop.is_set() or over or (seconds is not None and elapsed_s > seconds)

        if not files:
            offer_load(client, load_mbit_s, round(task_kbit * 125), seed, tally, finished)
        for path, task in offload_files(client, outputs, tally, finished):
            if error := task.exception():
                finished()  # a refusal is told once, and not for each file
                say(f"{path}: {error}")
            elif output := outputs[path]:
                with replacing(output) as draft:
                    draft.write_bytes(task.result())
            else:
                shown[str(path)] = task.result().decode(errors="backslashreplace")
    _summarise(tally, shown, as_json)
    if tally.causes if files else not tally.delays_s:
        raise SystemExit(1)


def _claim_results(
    files: list[Path], out: Path | None, buffer_mbit: float, force: bool
) -> dict[Path, Path | None]:
    from uav_agent.offload.messages import MAX_TASK_BYTES, MBIT_PER_BYTE

    for path in files:
        size_bytes = path.stat().st_size
        if not path.is_file():
            raise InputError(f"{path} is not a file; for a folder's files, give {path / '*'}")
        if size_bytes > MAX_TASK_BYTES:
            raise InputError(f"{path} is over a task's limit of {MAX_TASK_BYTES // 2**20} MiB")
        if (size_mbit := size_bytes * MBIT_PER_BYTE) > buffer_mbit:
            raise InputError(f"{path} has {size_mbit:.3g} Mbit; raise --buffer-mbit above that")
    if out is None:
        return dict.fromkeys(files)
    if not files:
        raise InputError("--out is for the results of files, and none is given")
    [(commonest, count)] = Counter(path.name for path in set(files)).most_common(1)
    if count > 1:
        raise InputError(f"{count} files are named {commonest}, so their results would collide")
    return {path: claim_output(out / f"{path.name}.result", force) for path in files}


def _summarise(tally: "Tally", results: dict[str, str], as_json: bool) -> None:
    delays_s = sorted(tally.delays_s)
    figures = {
        "submitted": tally.submitted,
        "done": len(delays_s),
        "refused": tally.refused,
        "failed": tally.causes.total(),
        "delay_s": statistics.fmean(delays_s) if delays_s else None,
        "delay_p95_s": delays_s[int(0.95 * len(delays_s))] if delays_s else None,
    }
    row = ["-" if value is None else f"{round(value, 3):,}" for value in figures.values()]
    finish(
        {**figures, "servers": tally.servers, "causes": tally.causes, "results": results},
        *(f"{path}: {repr(text[:400])[1:-1]}" for path, text in results.items()),
        TextTable(list(figures), [row]),
        *(f"{count} failed: {cause}" for cause, count in tally.causes.most_common(5)),
        as_json=as_json,
    )
