import hashlib
import json
import shutil

import pytest

from edgepad import Detector
from edgepad.model import BACKENDS, BUNDLED
from edgepad.model_formats import join_heads, split_heads


@pytest.fixture(scope="session", params=BACKENDS)
def each_detector(request):
    return Detector(backend=request.param)


@pytest.fixture
def edited_model(tmp_path):
    """A copy of the bundled model, with `edit` applied to its model.json and its heads."""

    def make(edit=lambda spec: None):
        folder = tmp_path / "model"
        shutil.copytree(BUNDLED, folder, dirs_exist_ok=True)
        spec = json.loads((folder / "model.json").read_text())
        join_heads(spec, (folder / "heads.msgpack").read_bytes())
        edit(spec)
        heads = split_heads(spec)
        (folder / "heads.msgpack").write_bytes(heads)
        spec["heads"]["sha256"] = hashlib.sha256(heads).hexdigest()
        (folder / "model.json").write_text(json.dumps(spec))
        return folder

    return make
