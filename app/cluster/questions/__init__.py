"""Quick questions about a system: one collective, a training step, serving, and the best layouts.

They simulate only the designs that differ from the defaults.
"""

from .collectives import collective, collective_on
from .plans import plan, plan_on
from .serving import serve, serve_on
from .support import libraries
from .training import TrainingStep, train, train_on

__all__ = [
    "TrainingStep",
    "collective",
    "collective_on",
    "libraries",
    "plan",
    "plan_on",
    "serve",
    "serve_on",
    "train",
    "train_on",
]
