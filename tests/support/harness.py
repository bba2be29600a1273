"""What every Python test uses: processes that end with the test, and waiting with a deadline."""

import contextlib
import json
import os
import re
import select
import shutil
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from typing import Any, Callable, Optional, TypeVar

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RDMAMAP_TEST_BUILD", ROOT / "build"))
HOSTS = ROOT / "tests/hosts"
CTL = BUILD / "rdma-mapctl"
STATIC_CTL = BUILD / "static/rdma-mapctl"
DEFAULT_DIRECTORY = Path("/run/rdma-mapd")
DEADLINE = 30.0
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]

T = TypeVar("T")


def words(command: tuple[Any, ...]) -> list[str]:
    return [str(word) for word in command]


def run(*command: Any, status: Optional[int] = 0, stdin: str = "",
        env: Optional[dict[str, str]] = None,
        timeout: float = 120) -> "subprocess.CompletedProcess[str]":
    """Runs a command to its end and asserts its status, unless that is None."""
    done = subprocess.run(words(command), input=stdin, capture_output=True, timeout=timeout,
                          encoding="utf-8", errors="surrogateescape",
                          env={**os.environ, **(env or {})})
    assert status in (None, done.returncode), (
        f"{' '.join(words(command))}: status {done.returncode}, not {status}\n"
        f"{done.stdout}{done.stderr}")
    return done


def ctl(*arguments: Any, prefix: tuple[Any, ...] = (),
        **options: Any) -> "subprocess.CompletedProcess[str]":
    return run(*prefix, CTL, *arguments, **options)


def command_names() -> list[str]:
    """The commands that --help lists."""
    return re.findall(r"(?m)^  ([a-z]+) ", ctl("--help").stdout)


def ctl_json(*arguments: Any, **options: Any) -> Any:
    return json.loads(ctl("--json", *arguments, **options).stdout.encode())


def wait_for(condition: Callable[[], T], what: str, deadline: float = DEADLINE, pause: float = 0.02) -> T:
    """Returns the condition's first true value."""
    end = time.monotonic() + deadline
    while not (value := condition()):
        assert time.monotonic() < end, f"no {what} after {deadline} s"
        time.sleep(pause)
    return value


def wait_equal(get: Callable[[], Any], expected: Any, deadline: float = DEADLINE) -> None:
    end = time.monotonic() + deadline
    while (value := get()) != expected:
        assert time.monotonic() < end, f"after {deadline} s: {value!r}, not {expected!r}"
        time.sleep(0.02)


class Process:
    """A background process: lines to its input and from its output, and its log in a file."""

    def __init__(self, *command: Any, env: Optional[dict[str, str]] = None, **options: Any) -> None:
        self.errors = tempfile.TemporaryFile("a+b")
        self.pending = b""
        self.popen = subprocess.Popen(words(command), stdin=subprocess.PIPE, bufsize=0,
                                      stdout=subprocess.PIPE, stderr=self.errors,
                                      env={**os.environ, **(env or {})}, **options)
        self.pid = self.popen.pid

    def log(self) -> str:
        return os.pread(self.errors.fileno(), 1 << 26, 0).decode(errors="replace")

    def line(self, deadline: float = DEADLINE) -> str:
        end = time.monotonic() + deadline
        while b"\n" not in self.pending:
            ready = select.select([self.popen.stdout], [], [], max(end - time.monotonic(), 0))[0]
            assert ready, f"{self.popen.args}: no line after {deadline} s\n{self.log()}"
            data = self.popen.stdout.read(65536)
            assert data, f"{self.popen.args} ended with {self.popen.wait()}\n{self.log()}"
            self.pending += data
        line, self.pending = self.pending.split(b"\n", 1)
        return line.decode(errors="surrogateescape")

    def ask(self, request: str) -> str:
        self.popen.stdin.write(request.encode() + b"\n")
        return self.line()

    def wait(self, deadline: float = DEADLINE) -> int:
        return self.popen.wait(deadline)

    def stop(self) -> int:
        self.popen.terminate()
        return self.wait()

    def kill(self) -> None:
        self.popen.kill()
        self.wait()

    def close(self) -> None:
        self.kill()
        for stream in (self.popen.stdin, self.popen.stdout, self.errors):
            stream.close()


class Varlink:
    """One connection to the daemon's socket."""

    def __init__(self, directory: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(DEADLINE)
        self.pending = bytearray()
        try:
            self.socket.connect(str(directory / "control"))
        except OSError:
            self.socket.close()
            raise

    def __enter__(self) -> "Varlink":
        return self

    def __exit__(self, *_: Any) -> None:
        self.socket.close()

    def send(self, method: str, more: bool = False, **parameters: Any) -> None:
        name = method if "." in method else f"io.rdmamap.{method}"
        request = {"method": name, "parameters": parameters, **({"more": True} if more else {})}
        self.socket.sendall(json.dumps(request).encode() + b"\0")

    def receive(self) -> Any:
        """The next message, or None once the daemon has hung up."""
        while (end := self.pending.find(0)) < 0:
            if not (data := self.socket.recv(1 << 20)):
                return None
            self.pending += data
        message = json.loads(self.pending[:end].decode())
        del self.pending[:end + 1]
        return message

    def call(self, method: str, **parameters: Any) -> Any:
        self.send(method, **parameters)
        reply = self.receive()
        assert reply and "error" not in reply, reply
        return reply["parameters"]


class Service(Process):
    """A program that serves a runtime directory. It is started once responds() says so."""

    def __init__(self, program: Path, directory: Path, *arguments: Any, prefix: tuple[Any, ...] = (),
                 **options: Any) -> None:
        super().__init__(*prefix, program, "--runtime-dir", directory, *arguments, **options)
        self.directory = directory
        try:
            wait_for(self.ready, program.name)
        except AssertionError:
            self.close()
            raise

    def responds(self) -> bool:
        raise NotImplementedError

    def ready(self) -> bool:
        assert self.popen.poll() is None, self.log()
        try:
            return self.responds()
        except OSError:
            return False


class Daemon(Service):
    """rdma-mapd, with its first map out."""

    def __init__(self, directory: Path, *arguments: Any, build: Path = BUILD,
                 **options: Any) -> None:
        super().__init__(build / "rdma-mapd", directory, *arguments, **options)

    def responds(self) -> bool:
        with Varlink(self.directory) as connection:
            connection.send("Status")
            return "error" not in (connection.receive() or {"error": "hung up"})

    def call(self, method: str, **parameters: Any) -> Any:
        with Varlink(self.directory) as connection:
            return connection.call(method, **parameters)

    def answers(self, target: str, **filters: Any) -> list[dict[str, Any]]:
        return self.call("Lookup", target=target, all=True, **filters)["answers"]

    def best(self, target: str, *fields: str) -> Optional[tuple[Any, ...]]:
        """Those fields of the best answer, or None."""
        answers = self.answers(target)
        return tuple(answers[0][field] for field in fields) if answers else None

    def counter(self, name: str) -> Any:
        return self.call("Status")["daemon"][name]

    def open_nodes(self) -> set[str]:
        """Such as uverbs0."""
        names = set()
        for fd in Path(f"/proc/{self.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                names.add(fd.readlink().name)
        return {name for name in names if name.startswith("uverbs")}

    def wait_active(self, *targets: str) -> None:
        for target in targets:
            wait_equal(lambda: self.best(target, "state"), ("active",))

    def ctl(self, *arguments: Any, **options: Any) -> "subprocess.CompletedProcess[str]":
        return ctl("--runtime-dir", self.directory, *arguments, **options)


class TestCase(unittest.TestCase):
    """Gives each test a directory, self.tmp, and ends what the test started."""

    maxDiff = None

    def setUp(self) -> None:
        self.tmp = Path(tempfile.mkdtemp(prefix="rdmamap-"))
        self.tmp.chmod(0o755)
        self.addCleanup(shutil.rmtree, self.tmp)

    def spawn(self, *command: Any, **options: Any) -> Process:
        process = Process(*command, **options)
        self.addCleanup(process.close)
        return process

    def directory_of_nobody(self) -> Path:
        (directory := self.tmp / "nobody").mkdir()
        os.chown(directory, 65534, 65534)
        return directory

    def start_daemon(self, *arguments: Any, directory: Optional[Path] = None,
                     **options: Any) -> Daemon:
        daemon = Daemon(directory or self.tmp / "run", *arguments, **options)
        self.addCleanup(daemon.close)
        return daemon
