"""``python -m busloom``."""

from importlib import import_module

import_module("busloom.app.cli").main()
