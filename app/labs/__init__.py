"""Coursework. Each lab is a folder ``lab<number>_<name>``, with its tasks in ``LAB`` and a ``starter/``."""

from .catalogue import list_labs
from .folders import start_lab
from .marking import check_lab, grade_labs

__all__ = ["check_lab", "grade_labs", "list_labs", "start_lab"]
