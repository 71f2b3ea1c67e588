"""Real inputs that a released model got wrong."""

import pytest


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("two-eyes-lens.png", {"spoof"}),
        ("two-eyes-print.png", {"spoof"}),
        ("face.jpg", {"live"}),
        ("far-lens.png", {"too-small"}),
        ("wide-lens.png", {"spoof"}),
        ("bright-print.png", {"spoof", "too-bright"}),
        ("bright-cadaver.png", {"spoof", "too-bright"}),
        ("blink.png", {"occluded"}),
        ("shut.png", {"no-iris"}),
        ("unlit.png", {"too-dark"}),
        ("colour.tiff", {"colour"}),
        ("sideways.png", {"live", "rotated"}),
        ("upside-down.png", {"live"}),
        ("cropped.iso", {"live"}),
        ("masked.iso", {"masked"}),
    ],
)
def test_each_gets_its_right_value(each_detector, data, name, right):
    decision = each_detector.check(data / "faults" / name)
    assert (decision.reason or decision.verdict) in right
    if name.startswith(("two", "face")):
        assert len(decision.eyes) == 2
