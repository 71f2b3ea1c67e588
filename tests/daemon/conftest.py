import json
import subprocess
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from shutil import which

import pytest

from edgepad.images import read_picture
from tests.rig.daemon import Daemon, Listener


@pytest.fixture
def closed():
    """Closes what it is given when the test ends."""
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture(scope="session")
def lens_frame(repo):
    return read_picture(repo / "samples/spoof/textured-lens/drawn.png").pixels


@pytest.fixture(scope="session")
def blurred_frame(repo):
    return read_picture(repo / "samples/unusable/blurred.png").pixels


@pytest.fixture(scope="session")
def rigged(live_frame, spoof_frame, lens_frame, blurred_frame):
    frames = {
        "live": live_frame,
        "spoof": spoof_frame,
        "lens": lens_frame,
        "blurred": blurred_frame,
    }

    def make(stack):
        # Not under tmp_path: a socket's path may have only 107 bytes.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        daemon = Daemon(folder, frames)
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
def described(repo):
    """Checks an answer's keys, at every depth, against the schema of that name."""
    text = (repo / "edgepad/daemon/static/openapi.json").read_text()
    schemas = json.loads(text)["components"]["schemas"]

    def resolve(schema):
        if "$ref" in schema:
            return resolve(schemas[schema["$ref"].split("/")[-1]])
        if "allOf" in schema:
            parts = [resolve(part)["properties"] for part in schema["allOf"]]
            return {"properties": {key: value for part in parts for key, value in part.items()}}
        return resolve(schema["oneOf"][0]) if "oneOf" in schema else schema

    def check(value, schema):
        schema = resolve(schema)
        if "additionalProperties" in schema:
            for item in value.values():
                check(item, schema["additionalProperties"])
        elif isinstance(value, dict):
            assert value.keys() == schema["properties"].keys()
            for key, item in value.items():
                check(item, schema["properties"][key])
        elif isinstance(value, list):
            for item in value:
                check(item, schema["items"])

    return lambda name, value: check(value, {"$ref": name})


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
