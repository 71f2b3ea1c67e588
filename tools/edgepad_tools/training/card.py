"""The card that `edgepad train` leaves in a model folder."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from edgepad import Detector, __version__
from edgepad.model import Backend
from edgepad.text import for_terminal
from edgepad_tools.examples import Example
from edgepad_tools.labelled import Sample
from edgepad_tools.metrics import Rate
from edgepad_tools.training.recipe import TrainingRecipe

CARD_FILE = "card.md"


def make_card(
    folder: Path,
    recipe: TrainingRecipe,
    training: Sequence[Sample],
    cases: Sequence[Example],
    changed: Mapping[Backend, int],
) -> str:
    detector = Detector(folder, backend=recipe.backends[0])
    wrong: dict[tuple[bool, bool, str], list[bool]] = defaultdict(list)
    for eye, kind, simulated in cases:
        is_live = detector.check(eye.pixels).is_live
        wrong[simulated, kind != "live", kind].append(is_live != (kind == "live"))
    frames = Counter((sample.sensor or "unnamed", sample.is_live) for sample in training)
    start = recipe.base.identity if isinstance(recipe.start, Path) else recipe.start
    how = "pruned" if recipe.prune else "started"
    locator = f"trained for {recipe.locator_steps:,} steps"
    locator = locator if recipe.locator_steps else f"from {_code(recipe.base.identity)}"
    kept = isinstance(recipe.start, Path) and recipe.base.spec.opinion
    change = "balanced again" if recipe.prune else "with its head refitted"
    opinion = f"the starting model's, {change}" if kept else "none"
    if recipe.opinion_steps:
        opinion = f"started from DINOv2 (Apache-2.0), {recipe.opinion_steps:,} steps"
    lines = [
        f"# {_code(detector.model)}",
        "",
        f"Made by `edgepad train` {__version__} with seed {recipe.seed}. The weights are bound",
        "by the terms of the training frames, and of any model that they started from.",
        "",
        f"- Classifier: {how} from {_code(start)}, {recipe.steps:,} steps.",
        f"- Locator and inspector: {locator}.",
        f"- Second opinion: {opinion}.",
        f"- Videos of living people: {len(recipe.videos)}.",
        f"- Simulated attacks: {', '.join(recipe.simulated) or 'none'}.",
        "",
        "| Training sensor | Live frames | Real attacks |",
        "|---|---|---|",
        *(
            f"| {_code(sensor)} | {frames[sensor, True]:,} | {frames[sensor, False]:,} |"
            for sensor in sorted({sensor for sensor, _ in frames})
        ),
        "",
        f"## Validation, int8 {recipe.backends[0]}, threshold {detector.threshold}",
        "",
        "`undecided` counts as a rejection. Frames in which no iris was found are left out.",
        "",
        "| Frames | Wrong (count; 95% Wilson interval) |",
        "|---|---|",
        *(
            f"| {'simulated' if simulated else 'real'} {_code(kind)} "
            f"| {Rate.of(sum(flags), len(flags))} |"
            for (simulated, _, kind), flags in sorted(wrong.items())
        ),
        "",
        f"Of these {len(cases):,} frames, int8 changed the float verdict of "
        + " and ".join(f"{count} in {backend}" for backend, count in changed.items())
        + ".",
    ]
    return "\n".join(lines) + "\n"


def _code(name: object) -> str:
    """A user's name as a code span, which no Markdown viewer reads as markup."""
    return "`" + for_terminal(str(name)).replace("`", "'").replace("|", r"\|") + "`"
