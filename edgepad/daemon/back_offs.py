"""Shows each camera's back-off. It is no problem of health: a stranger could cause that."""

from collections.abc import Iterable, Mapping
from typing import Any

from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily

from edgepad.presentations import Caution, Presentations


def describe_caution(caution: Caution) -> dict[str, Any]:
    strikes, strict_for, is_alarm = caution
    return {"strikes": strikes, "strict_for": round(strict_for, 1), "alarm": is_alarm}


class BackOffs:
    """As they are at one moment."""

    def __init__(self, fusers: Mapping[str, Presentations]) -> None:
        self._cautions = {name: fuser.caution() for name, fuser in fusers.items()}

    def describe(self) -> dict[str, dict[str, Any]]:
        return {name: describe_caution(c) for name, c in self._cautions.items() if c.strikes}

    def render(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterable[Metric]:
        for name, text, field in (
            ("strikes", "Attacks and suspect looks within forget_after", "strikes"),
            ("strict_seconds", "For how long only clearly live frames count", "strict_for"),
            ("alarm", "1 after repeated attacks", "is_alarm"),
        ):
            gauge = GaugeMetricFamily(f"edgepad_back_off_{name}", text, labels=["camera"])
            for camera, caution in self._cautions.items():
                gauge.add_metric([camera], getattr(caution, field))
            yield gauge
