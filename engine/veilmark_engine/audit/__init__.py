"""Lower confidence bounds on privacy loss, from many draws on two neighbouring datasets.

See docs/explanation/audit.md.
"""

from veilmark_engine.audit.bounds import Counts, least_loss
from veilmark_engine.audit.guesser import Draws, Guesser

__all__ = ["Counts", "Draws", "Guesser", "least_loss"]
