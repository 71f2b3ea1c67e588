"""The way of one frame: locate each eye, then crop, classify, gate and decide."""

from collections.abc import Callable, Sequence
from time import perf_counter

from edgepad.backends import Runtime
from edgepad.clarity import clarity
from edgepad.classifier import Classifier, Reading, joined
from edgepad.decision import Judgement, Reason, Verdict
from edgepad.images import Grey, Picture
from edgepad.location import Location
from edgepad.locator import MAX_EYES, Locator
from edgepad.model import ModelFolder
from edgepad.network import open_network
from edgepad.quality import LEAST_ACCUSING_SCORE, Quality, faults_of, is_unlit, measure

# Gives the eyes of a frame, and notes the milliseconds of any search for them.
Search = Callable[[Locator, Grey, dict[str, float]], list[Location]]

# Classes that stand for any attack at all.
_NO_KIND = ("unknown", "spoof", "attack", "fake")
# A joined score that is further than this from 0 and from 1 is worth one more opinion.
_CLOSE_CALL = 0.2
_SEVERITY = {Verdict.LIVE: 0, Verdict.UNDECIDED: 1, Verdict.SPOOF: 2}


class Pipeline:
    """Every network with its buffers, for one thread at a time."""

    def __init__(self, folder: ModelFolder, runtime: Runtime) -> None:
        self._spec = spec = folder.spec
        self.locator = Locator.open(folder, runtime)
        self.classifier, *others = (
            Classifier(open_network(folder, stage.classifier, runtime), stage)
            for stage in spec.stages
        )
        self._opinion = others[0] if others else None

    def judge(
        self, picture: Picture, search: Search, threshold: float, latency: dict[str, float]
    ) -> list[Judgement]:
        """One for each eye. A picture with none gets one with no iris, which says why."""
        pixels = picture.pixels
        eyes = search(self.locator, pixels, latency)
        if picture.is_colour:
            reason = Reason.COLOUR
        elif len(eyes) > MAX_EYES:
            reason = Reason.CROWDED
        elif eyes:
            judged = [self._judge_eye(pixels, eye, threshold, latency) for eye in eyes]
            return judged if len(eyes) == 1 else _without_doubtful_accusations(judged, eyes)
        else:
            reason = Reason.TOO_DARK if is_unlit(pixels, self._spec.gates) else Reason.NO_IRIS
        unjudged = Judgement(Verdict.UNDECIDED, reason=reason)
        return [unjudged._replace(iris=eye.iris) for eye in eyes] or [unjudged]

    def examine(
        self, pixels: Grey, eye: Location, latency: dict[str, float]
    ) -> tuple[Reading, Quality]:
        """What the MobileNet makes of one eye, and how well the eye shows."""
        start = perf_counter()
        brightness = self.classifier.crop(pixels, eye.iris)
        cropped = perf_counter()
        reading = self.classifier.read()
        latency["crop"] = latency.get("crop", 0) + 1e3 * (cropped - start)
        latency["classify"] = latency.get("classify", 0) + 1e3 * (perf_counter() - cropped)
        return reading, measure(pixels, eye, brightness, reading.view)

    def reconsider(
        self, pixels: Grey, eye: Location, first: Reading, latency: dict[str, float]
    ) -> Reading:
        """Join the second opinion to a reading that is not clearly of a living eye."""
        rule = self._spec.opinion
        if not (rule and self._opinion and rule.is_asked(first.score, eye.oddness)):
            return first
        start = perf_counter()
        self._opinion.crop(pixels, eye.iris)
        second = self._opinion.read()
        steadied = joined(first.score, *self.classifier.other_scores(pixels, eye.iris))
        score = joined(steadied, second.score)
        if _CLOSE_CALL < score < 1 - _CLOSE_CALL:
            score = joined(steadied, joined(second.score, self._opinion.mirrored_score()))
        latency["opinion"] = latency.get("opinion", 0) + 1e3 * (perf_counter() - start)
        attack = max(first, second, key=lambda reading: reading.score).attack
        return first._replace(score=score, attack=attack, known_score=score)

    def _judge_eye(
        self, pixels: Grey, eye: Location, threshold: float, latency: dict[str, float]
    ) -> Judgement:
        gates = self._spec.gates
        reading, quality = self.examine(pixels, eye, latency)
        faults = faults_of(quality, gates)
        needed = max([gates.accuse_from.get(fault, 2.0) for fault in faults], default=0.0)
        if not faults and quality.haze > gates.max_live_haze:
            faults, needed = [Reason.HAZY], LEAST_ACCUSING_SCORE
        if needed <= 1:
            reading = self.reconsider(pixels, eye, reading, latency)
        seen = eye.iris, eye.pupil, eye.lids, quality.brightness, clarity(quality, gates), threshold
        if reading.score >= threshold and reading.known_score >= needed:
            attack = None if reading.attack in _NO_KIND else reading.attack
            return Judgement(Verdict.SPOOF, reading.score, attack, None, *seen)
        if not faults and reading.score < threshold:
            return Judgement(Verdict.LIVE, reading.score, None, None, *seen)
        reason = faults[0] if faults else Reason.MODEL_FAULT
        return Judgement(Verdict.UNDECIDED, None, None, reason, *seen)


def _without_doubtful_accusations(judged: list[Judgement], eyes: list[Location]) -> list[Judgement]:
    """What may be no eye still keeps the door shut, but it accuses nobody."""
    return [
        Judgement(Verdict.UNDECIDED, reason=Reason.NO_IRIS, iris=eye.iris)
        if (judgement.verdict is Verdict.SPOOF or not eye.settled) and eye.is_doubtful_among(eyes)
        else judgement
        for judgement, eye in zip(judged, eyes, strict=True)
    ]


def deciding(judgements: Sequence[Judgement]) -> Judgement:
    """A frame is `live` only if every eye in it is, so its worst eye decides."""
    return max(judgements, key=lambda eye: (_SEVERITY[eye.verdict], eye.score or 0))
