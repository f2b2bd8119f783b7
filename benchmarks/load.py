"""Servers on loopback, and load on them from wrk."""

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import psutil


class Run(NamedTuple):
    answered: int
    rate: float  # requests a second
    p50: float  # milliseconds
    p99: float
    cpu: float  # the server's microseconds a request


def lines(path: Path, bodies: list[object]) -> Path:
    path.write_text("".join(f"{json.dumps(body)}\n" for body in bodies))
    return path


def cpu_seconds(pid: int) -> float:
    """Of a process and its children."""
    parent = psutil.Process(pid)
    return sum(sum(one.cpu_times()[:4]) for one in (parent, *parent.children(recursive=True)))


@dataclass
class Target:
    """One route of a running server, and the requests to send it."""

    process: subprocess.Popen[bytes]
    url: str
    bodies: Path  # one a line
    headers: Mapping[str, str]

    def answers(self, count: int) -> list[Any]:
        """To the first requests. Waits for the server to start."""
        deadline = time.monotonic() + 180
        bodies = self.bodies.read_text().splitlines()[:count]
        with httpx.Client(headers=self.headers, trust_env=False, timeout=60) as client:
            while True:
                try:
                    return [client.post(self.url, content=body).raise_for_status().json() for body in bodies]
                except httpx.HTTPError:
                    if self.process.poll() is not None or time.monotonic() > deadline:
                        raise
                    time.sleep(0.25)

    def load(self, connections: int, seconds: int) -> Run:
        headers = [part for name, value in self.headers.items() for part in ("-H", f"{name}: {value}")]
        script = Path(__file__).with_name("requests.lua")
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", *headers, "-s", script, self.url, self.bodies]
        before = cpu_seconds(self.process.pid)
        found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])
        if found["failed"] or not found["answered"]:
            raise RuntimeError(f"{self.url} failed {found['failed']} requests of {found['answered']}.")
        cpu = (cpu_seconds(self.process.pid) - before) * 1e6 / found["answered"]
        return Run(found["answered"], found["answered"] / found["seconds"], found["p50"], found["p99"], cpu)

    def signal(self, number: int) -> None:
        """To the server and its children, some of which leave its process group."""
        if self.process.poll() is None:
            server = psutil.Process(self.process.pid)
            for process in (server, *server.children(recursive=True)):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.send_signal(number)


@contextlib.contextmanager
def serving(
    command: Sequence[Any], environment: Mapping[str, str], url: str, bodies: Path, **headers: str
) -> Iterator[Target]:
    """The server's output goes to a file beside the requests."""
    with (bodies.parent / f"server-{httpx.URL(url).port}.log").open("wb") as log:
        process = subprocess.Popen(
            list(map(str, command)),
            env={**os.environ, **environment},
            cwd=bodies.parent,
            stdout=log,
            stderr=log,
        )
        target = Target(process, url, bodies, {"Content-Type": "application/json", **headers})
        try:
            yield target
        finally:
            target.signal(signal.SIGKILL)
            process.wait()
