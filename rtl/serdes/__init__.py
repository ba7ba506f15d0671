"""The SerDes: line codes, lanes, and the training that brings two ends up."""

from .design import SerdesDesign

__all__ = ["SerdesDesign"]
