"""The coverage of a regression: its figures, and its report."""

from .figures import MEASURES, Coverage, Covered
from .page import render

__all__ = ["MEASURES", "Coverage", "Covered", "render"]
