"""What every other folder needs: errors, units, files, checked parameters and progress."""

from .errors import BusloomError, CheckError, InputError, ToolError

__all__ = ["BusloomError", "CheckError", "InputError", "ToolError"]
