"""What a site may set about presentations."""

from dataclasses import dataclass

from edgepad.errors import EdgepadError
from edgepad.second_factor import check_kinds


@dataclass(frozen=True)
class Policy:
    """How frames become a presentation. Times are in seconds."""

    # The fewest live frames that each eye in view must give, with no spoof frame among them.
    frames: int = 4
    leave_after: float = 0.7
    live_for: float = 2.0
    # For how long only clearly live frames count after a second attack. Each further one
    # doubles it.
    back_off: float = 2.0
    max_back_off: float = 60.0
    forget_after: float = 120.0
    # Kinds of attack that give `undecided` with the reason `second-factor`, in place of `spoof`.
    second_factor: tuple[str, ...] = ()
    # Whether a `live` holds its frames, for `Presentation.frame`.
    hand_over: bool = False

    def __post_init__(self) -> None:
        check_kinds(self.second_factor)
        for name, low, high in (
            ("frames", 2, 100),
            ("leave_after", 0.1, 60),
            ("live_for", 0.1, 60),
            ("back_off", 0, 3600),
            ("max_back_off", self.back_off, 3600),
            ("forget_after", self.max_back_off, 86400),
        ):
            if not low <= (value := getattr(self, name)) <= high:
                raise EdgepadError(f"{name} is {value}; set it from {low} to {high}")
