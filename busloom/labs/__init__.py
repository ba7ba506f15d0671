"""What a lab is written with. Each folder here is a lab of the course, and a teacher's has the same form."""

from busloom.app.labs.draws import draw
from busloom.app.labs.tasks import Choice, Lab, Number, Partial, Question, Task
from busloom.app.labs.work import Probed, Work, number_from
from busloom.base.errors import CheckError

__all__ = [
    "CheckError",
    "Choice",
    "Lab",
    "Number",
    "Partial",
    "Probed",
    "Question",
    "Task",
    "Work",
    "draw",
    "number_from",
]
