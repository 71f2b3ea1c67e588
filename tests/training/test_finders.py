from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("torch")

from edgepad_tools.training import finders
from edgepad_tools.training.footage import drawn_eyes
from edgepad_tools.training.networks import InspectorNetwork, LocatorNetwork, Trained


@pytest.mark.parametrize("has_masks", [True, False])
def test_the_last_lids_that_are_learnt_come_from_masks_if_there_are_any(
    has_masks, monkeypatch, tmp_path
):
    lessons = []
    monkeypatch.setattr(finders, "train_locator", lambda *_: None)
    monkeypatch.setattr(finders, "train_inspector", lambda _, scenes, *__: lessons.append(scenes))
    (sample, labelled), (_, masked) = drawn_eyes(2)
    mask = np.full_like(masked.pixels, 255) if has_masks else None
    eyes = [(sample, labelled._replace(mask=None)), (sample, masked._replace(mask=mask))]
    start = finders.Finders(Trained(LocatorNetwork(), []), Trained(InspectorNetwork(), []))
    footage = SimpleNamespace(read=lambda: (eyes, []))
    finders.fit_finders(footage, SimpleNamespace(locator_steps=1, seed=0), tmp_path, start)

    def lids_taught(scenes, eye):
        return {scene.eye.lids == eye.lids for scene in scenes if scene.eye.pixels is eye.pixels}

    assert lids_taught(lessons[0], labelled) == {True}
    assert lids_taught(lessons[-1], labelled) == {not has_masks}
    assert lids_taught(lessons[-1], masked) == {True}
