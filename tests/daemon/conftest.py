import subprocess
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from shutil import which

import pytest

from tests.rig.daemon import Daemon, Listener


@pytest.fixture
def closed():
    """Closes what it is given when the test ends."""
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture(scope="session")
def rigged(live_frame, spoof_frame):
    def make(stack):
        # Not under tmp_path: a socket's path may have only 107 bytes.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        daemon = Daemon(folder, {"live": live_frame, "spoof": spoof_frame})
        return stack.enter_context(closing(daemon))

    return make


@pytest.fixture
def daemon(rigged):
    """Not started yet."""
    with ExitStack() as stack:
        yield rigged(stack)


@pytest.fixture(scope="session")
def bare(rigged):
    """A running daemon with no configuration, for tests that leave it as it was."""
    with ExitStack() as stack:
        yield rigged(stack).start()


@pytest.fixture
def listen(daemon, closed):
    return lambda: closed(Listener(daemon.socket))


@pytest.fixture(scope="session")
def program():
    return lambda name: which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="session")
def certificate(program):
    def make(folder, name):
        cert, key = folder / f"{name}.crt", folder / f"{name}.key"
        options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=edgepad"
        names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
        subprocess.run([program("openssl"), *options.split(), *names], capture_output=True)
        return cert, key

    return make
