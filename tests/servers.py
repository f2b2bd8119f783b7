"""Throwaway PostgreSQL and Redis servers on loopback, which a test may stop, pause and start again."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import psutil
import psycopg
import pytest
import redis


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def program(name, *other_names):
    """The path of a program that a test needs. Without it the test is skipped, or fails in CI."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = debian[-1] if debian else next(filter(None, map(shutil.which, (name, *other_names))), None)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return str(found)


def wait_until(condition, seconds=60, errors=()):
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := condition():
                return result
        except errors:
            if time.monotonic() > deadline:
                raise
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


class _Server:
    def __init__(self, parent=None):
        self.folder = Path(tempfile.mkdtemp(prefix="latecast-test-", dir=parent))
        self.port = free_port()
        self.process = None

    def _signal(self, number):
        server = psutil.Process(self.process.pid)
        server.send_signal(number)
        for child in server.children(recursive=True):
            try:
                child.send_signal(number)
            except psutil.NoSuchProcess:
                continue

    def pause(self):
        """Hang: connections stay open and nothing answers."""
        self._signal(signal.SIGSTOP)

    def resume(self):
        self._signal(signal.SIGCONT)

    def stop(self):
        """As in a crash."""
        if self.process and self.process.poll() is None:
            self.resume()
            self.process.send_signal(self.crash_signal)
            self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)


class Postgres(_Server):
    crash_signal = signal.SIGQUIT

    def __init__(self, parent=None):
        initdb = program("initdb")
        super().__init__(parent)
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["--auth=trust", "--username=latecast", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run([initdb, *options, "data"], cwd=self.folder, user=self.user, check=True, capture_output=True)

    def url(self, name="postgres"):
        return f"postgresql://latecast@127.0.0.1:{self.port}/{name}"

    def start(self):
        command = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self.process = subprocess.Popen(command, cwd=self.folder, user=self.user, stderr=subprocess.DEVNULL)
        wait_until(lambda: psycopg.connect(self.url()), errors=psycopg.OperationalError).close()

    def new_database(self, options=""):
        """The URL of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)


class Redis(_Server):
    """It writes a snapshot only on SAVE, and loads that snapshot when it starts."""

    crash_signal = signal.SIGKILL

    def __init__(self):
        self.program = program("redis-server")
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def client(self):
        return redis.Redis.from_url(self.url)

    def start(self):
        command = [self.program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        wait_until(lambda: self.client().ping(), errors=redis.RedisError)
