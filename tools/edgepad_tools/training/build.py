"""Runs a recipe from labelled frames to a finished model folder."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from edgepad.backends import Runtime
from edgepad.errors import EdgepadError
from edgepad.files import new_folder, write_atomically
from edgepad.model import (
    FORMAT_VERSION,
    Head,
    ModelFolder,
    ModelSpec,
    NetworkSpec,
    Opinion,
    Provenance,
    Score,
)
from edgepad.workers import process_pool
from edgepad_tools.examples import validation_examples
from edgepad_tools.eyes import label_eyes, open_locator
from edgepad_tools.labelled import Sample
from edgepad_tools.packaging.folder import descended, write_model, write_spec
from edgepad_tools.packaging.graphs import float_weights
from edgepad_tools.training import stages
from edgepad_tools.training.balance import balanced
from edgepad_tools.training.card import CARD_FILE, make_card
from edgepad_tools.training.contact_sheet import contact_sheet
from edgepad_tools.training.finders import fit_finders, fit_labeller
from edgepad_tools.training.footage import Footage, spaced_frames
from edgepad_tools.training.gates import LOOSEST, fit_gates
from edgepad_tools.training.int8 import int8_classifier, int8_finder, int8_transformer
from edgepad_tools.training.networks import (
    INSPECTOR_INPUT,
    IRIS_MOBILENET,
    LOCATOR_INPUT,
    PRUNED_MOBILENET,
    Trained,
)
from edgepad_tools.training.opinion import OPINION_CROP, OPINION_INPUT, OpinionNetwork
from edgepad_tools.training.recipe import TrainingRecipe

# Below these the opinion is not asked. On `val`, asking from 0.05 caught no more attacks.
_OPINION_FROM_SCORE = 0.1
_OPINION_FROM_ODDNESS = 0.5


def build_model(
    training: Sequence[Sample],
    validation: Sequence[Sample],
    recipe: TrainingRecipe,
    out: Path,
    work: Path,
    jobs: int = 1,
    sheet: Path | None = None,
) -> str:
    """Checkpoints go in `work`, and are resumed from. Returns the card."""
    training, base, backends = recipe.select(training), recipe.base, recipe.backends
    kinds = {sample.attack for sample in training if sample.attack and not sample.is_live}
    recipe = dataclasses.replace(recipe, own_kinds=tuple(sorted(kinds)))
    _check_sources(recipe)
    footage = Footage(training, recipe.videos, partial(open_locator, base.path))
    tasks: dict[str, Callable[[Footage], Any]] = {
        "classifier": partial(stages.fit_classifier, recipe=recipe, work=work)
    }
    if recipe.opinion_steps:
        tasks["opinion"] = partial(stages.fit_opinion, recipe=recipe, work=work)
    elif isinstance(recipe.start, Path) and base.spec.opinion and not recipe.prune:
        tasks["opinion's head"] = partial(stages.refit_opinion, recipe=recipe)
    if recipe.locator_steps:
        labeller = fit_labeller(footage, recipe, work)
        footage = footage._replace(open_locator=labeller.opener())
        tasks["finders"] = partial(fit_finders, recipe=recipe, work=work, start=labeller)
    assert footage.open_locator
    eyes = list(label_eyes(validation, footage.open_locator()))
    if not eyes:
        raise EdgepadError("no iris was found in the frames; give near-infrared pictures of eyes")
    if sheet:
        write_atomically(sheet, contact_sheet([eye for _, eye in eyes]), 0o600)
    trained = _run(tasks, footage, jobs)

    if finders := trained.get("finders"):
        eyes = list(label_eyes(validation, finders.opener()())) or eyes
    spec = _with_lineage(_describe(recipe, trained), recipe, training)
    cases = validation_examples(eyes)
    body, ranges, _ = trained["classifier"]
    classifier, changed = int8_classifier(spec, body, ranges, cases, backends)
    graphs = {"classifier": classifier}
    if finders:
        for name, spec_input in (("locator", LOCATOR_INPUT), ("inspector", INSPECTOR_INPUT)):
            network, ranges, _ = getattr(finders, name)
            graphs[name] = int8_finder(network, spec_input, ranges, backends)
    if opinion := trained.get("opinion"):
        graphs["opinion"] = int8_transformer(opinion.network, OPINION_INPUT, backends)
    with new_folder(out) as draft:
        write_model(draft, spec, base, weights=float_weights(body), **graphs)
        if opinion or (recipe.prune and spec.opinion):
            write_spec(draft, balanced(ModelFolder.open(draft), Runtime(backends[0]), cases))
        if not isinstance(recipe.start, Path):
            model = ModelFolder.open(draft)
            gates = fit_gates(model, Runtime(backends[0]), eyes)
            write_spec(draft, replace(model.spec, gates=gates))
        card = make_card(draft, recipe, training, cases, changed)
        (draft / CARD_FILE).write_text(card, "utf-8")
    return card


def _check_sources(recipe: TrainingRecipe) -> None:
    """A wrong name or no network connection should fail now, not an hour from now."""
    if recipe.prune:
        _check_prunable(recipe)
    stages.starting_network(recipe)
    if recipe.opinion_steps:
        OpinionNetwork()
    for video in recipe.videos:
        next(spaced_frames(video), None)


def _check_prunable(recipe: TrainingRecipe) -> None:
    spec = recipe.base.spec
    is_whole = spec.provenance and spec.provenance.architecture == IRIS_MOBILENET
    if not (isinstance(recipe.start, Path) and is_whole):
        raise EdgepadError(
            f"only a trained {IRIS_MOBILENET} can be pruned, and only once; "
            "train one without --prune, and give its folder as --start"
        )
    if new := [kind for kind in recipe.classes if kind not in spec.classes]:
        raise EdgepadError(
            f"the starting model cannot teach {new[0]!r}; fine-tune it first, without --prune"
        )


def _run(
    tasks: Mapping[str, Callable[[Footage], Any]], footage: Footage, jobs: int
) -> dict[str, Any]:
    if jobs == 1:
        return {name: task(footage) for name, task in tasks.items()}
    with process_pool(min(jobs, len(tasks)), fork=False) as pool:
        running = {name: pool.submit(task, footage) for name, task in tasks.items()}
        return {name: job.result() for name, job in running.items()}


def _describe(recipe: TrainingRecipe, trained: Mapping[str, Any]) -> ModelSpec:
    """The model's spec, but for the files of its new networks."""
    base, is_tuned = recipe.base.spec, isinstance(recipe.start, Path)
    gates = base.gates if is_tuned else LOOSEST
    scanned = (LOOSEST if recipe.locator_steps else base.gates).min_scanned_radius
    inherited = base.opinion if is_tuned else None
    architecture = (base.provenance if is_tuned and base.provenance else recipe).architecture
    return ModelSpec(
        format=FORMAT_VERSION,
        name=recipe.name,
        threshold=base.threshold if is_tuned else 0.5,
        classes=recipe.classes,
        crop=recipe.view[1],
        score=Score("softmax"),
        gates=replace(gates, min_scanned_radius=scanned),
        locator=NetworkSpec(LOCATOR_INPUT, {}) if recipe.locator_steps else base.locator,
        inspector=NetworkSpec(INSPECTOR_INPUT, {}) if recipe.locator_steps else base.inspector,
        classifier=NetworkSpec(recipe.view[0], {}),
        head=trained["classifier"].head,
        opinion=_opinion(inherited, trained.get("opinion"), trained.get("opinion's head")),
        provenance=Provenance(PRUNED_MOBILENET if recipe.prune else architecture),
    )


def _with_lineage(spec: ModelSpec, recipe: TrainingRecipe, samples: Sequence[Sample]) -> ModelSpec:
    is_tuned = isinstance(recipe.start, Path)
    change = "pruned" if recipe.prune else "fine-tuned"
    parts = [f"{change} the classifier" if is_tuned else f"a classifier from {recipe.start}"]
    parts += ["a locator and an inspector from scratch"] * bool(recipe.locator_steps)
    parts += ["a second opinion from DINOv2"] * bool(recipe.opinion_steps)
    sensors = ", ".join(sorted({sample.sensor or "an unnamed camera" for sample in samples}))
    step = f"{', '.join(parts)}, on {len(samples):,} frames of {sensors}"
    terms = [recipe.terms]
    terms += ["those of timm's ImageNet weights"] * (recipe.start == "imagenet")
    terms += ["Apache-2.0, for what comes from DINOv2"] * bool(recipe.opinion_steps)
    source = recipe.base if is_tuned or not recipe.locator_steps else None
    return descended(spec, source, step, *terms)


def _opinion(old: Opinion | None, new: Trained | None, head: Head | None) -> Opinion | None:
    if new and new.head:
        network = NetworkSpec(OPINION_INPUT, {})
        return Opinion(network, OPINION_CROP, new.head, _OPINION_FROM_SCORE, _OPINION_FROM_ODDNESS)
    return replace(old, head=head) if old and head else old
