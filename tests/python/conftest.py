import shutil
import signal
import subprocess
import sys
from pathlib import Path

import patchdex
import pytest
from browser import Page, launch

SAMPLES = Path(__file__).parents[2] / "examples/photos"


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="a folder with formats, awkward and scientific")


def pytest_generate_tests(metafunc):
    if "format_file" in metafunc.fixturenames:
        folder = metafunc.config.getoption("--data")
        files = sorted(folder.glob("formats/*/*")) if folder else []
        metafunc.parametrize("format_file", files, ids=lambda f: f"{f.parent.name}/{f.name}")


@pytest.fixture
def data(request):
    return request.config.getoption("--data") or pytest.skip("it needs --data")


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """A working folder with the sample photos in `photos`."""
    shutil.copytree(SAMPLES, tmp_path / "photos", ignore=shutil.ignore_patterns("*.md"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def photos(workspace):
    return patchdex.Collection.build("index", "photos")


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def browser(request):
    with launch(request.param) as driver:
        yield Page(driver)


class Server:
    """`patchdex serve`, which keeps its port when it is started again."""

    def __init__(self, index):
        self.port = "0"
        self.start(index)

    def start(self, index):
        command = [sys.executable, "-m", "patchdex", "serve", index, "--port", self.port]
        # The limit of open files that macOS sets.
        command = ["bash", "-c", 'ulimit -n 256; exec "$@"', "-", *command]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().strip()
        self.port = self.address.split(":")[2].rstrip("/")

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.communicate(timeout=10)
        assert self.process.returncode == 0


@pytest.fixture
def server(photos):
    server = Server("index")
    yield server
    server.stop()
