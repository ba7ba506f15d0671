"""Coursework: starting and marking labs. The labs themselves are in ``busloom.labs``."""
