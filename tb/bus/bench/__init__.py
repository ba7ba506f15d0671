"""The test plan of the shared bus."""

# cocotb runs the tests in this order, and the plainest failure should come first.
# isort: off
from .traffic import *  # noqa: F403 - cocotb finds its tests among this module's names
from .timeouts import *  # noqa: F403
from .recovery import *  # noqa: F403
