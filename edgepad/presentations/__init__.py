"""One verdict for each look at a camera, however many frames the look lasts."""

from edgepad.presentations.back_off import Caution
from edgepad.presentations.fuser import Presentations
from edgepad.presentations.policy import Policy
from edgepad.presentations.presentation import Presentation, Withheld

__all__ = ["Caution", "Policy", "Presentation", "Presentations", "Withheld"]
