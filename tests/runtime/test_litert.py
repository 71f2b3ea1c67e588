import sys
from types import SimpleNamespace

import pytest

from edgepad import Detector, EdgepadError


def test_tflite_runtime_with_numpy_2_is_told_its_remedy(monkeypatch):
    def interpreter(**_):
        """As tflite-runtime 2.14 does."""
        raise SystemError("CreateWrapperFromBuffer returned a result with an exception set")

    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    runtime = SimpleNamespace(Interpreter=interpreter)
    monkeypatch.setitem(sys.modules, "tflite_runtime.interpreter", runtime)
    with pytest.raises(EdgepadError, match="pip install 'numpy<2'") as raised:
        Detector(backend="tflite")
    assert "export" not in str(raised.value)
