"""Example designs and systems. A command takes the name of any of them in place of a path."""
