"""After attacks a camera asks for more and better evidence. It never refuses to look."""

import math
from typing import NamedTuple

from edgepad.presentations.policy import Policy

# Log-odds under the threshold from which an eye is clearly alive: 0.12 at a threshold of 0.5.
CLEAR_MARGIN = 2.0
_MARGIN_A_STRIKE = 1 / 3
_MAX_LEVEL = 3
_MAX_STRIKES = 64


class Caution(NamedTuple):
    """What a camera asks of the next look, and why."""

    # Looks within `forget_after` that were attacks, or may have been.
    strikes: int = 0
    # Seconds for which only clearly live frames count.
    strict_for: float = 0.0
    # More than one strike, those that asked for a second factor aside.
    is_alarm: bool = False

    @property
    def frames_factor(self) -> int:
        return 1 << min(self.strikes, _MAX_LEVEL)

    @property
    def least_margin(self) -> float:
        """A live frame that is nearer to the threshold, in log-odds, has no vote."""
        return CLEAR_MARGIN if self.strict_for else _MARGIN_A_STRIKE * min(self.strikes, _MAX_LEVEL)


class _Strike(NamedTuple):
    at: float
    is_excused: bool
    strict_until: float


class BackOff:
    """One thread may strike while others read and clear, since the record is replaced whole.

    A live verdict clears nothing: an attacker could show their own eye between tries.
    """

    def __init__(self) -> None:
        self._strikes: tuple[_Strike, ...] = ()

    def caution(self, at: float, policy: Policy) -> Caution:
        if not (recent := self._recent(at, policy)):
            return Caution()
        strict_for = max(0.0, max(strike.strict_until for strike in recent) - at)
        return Caution(len(recent), strict_for, sum(not s.is_excused for s in recent) > 1)

    def strike(self, at: float, policy: Policy, *, is_excused: bool) -> None:
        recent, until = self._recent(at, policy), -math.inf
        if recent and not is_excused:
            until = at + min(policy.back_off * 2 ** (len(recent) - 1), policy.max_back_off)
        # Excused strikes go first, so that a flood of them pushes no attack out.
        recent.sort(key=lambda strike: (not strike.is_excused, strike.at))
        self._strikes = (*recent[1 - _MAX_STRIKES :], _Strike(at, is_excused, until))

    def clear(self) -> None:
        self._strikes = ()

    def _recent(self, at: float, policy: Policy) -> list[_Strike]:
        return [strike for strike in self._strikes if at - strike.at <= policy.forget_after]
