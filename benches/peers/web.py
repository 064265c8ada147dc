"""A server of the benchmark's own, on this machine."""

import http.client
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from common import ROOT


@dataclass(frozen=True)
class Server:
    host: str
    pid: int

    def failures(self, paths: list[str], body: bytes | None = None) -> int:
        """Ask for `paths` over one connection, and count the answers that are not a success."""
        connection, failures = http.client.HTTPConnection(self.host), 0
        for path in paths:
            connection.request("POST" if body else "GET", path, body)
            response = connection.getresponse()
            failures += not response.read() or response.status != 200
        return failures

    def heap(self) -> float:
        """In MiB."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("RssAnon:")[1].split()[0]) / 1024


@contextmanager
def serving(index: Path | str) -> Iterator[Server]:
    command = [str(ROOT / "target/release/patchdex"), "serve", "-q", str(index), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(next(iter(process.stdout or sys.stdin)).split("/")[2], process.pid)
        finally:
            process.terminate()
