"""Importing the SDK, which costs more than a second, as cheaply as it can be done."""

import gc
import importlib
from functools import cache


@cache
def load() -> None:
    # The import makes a great many objects and no garbage, so collecting during or after it is wasted.
    gc.disable()
    try:
        importlib.import_module("mcp")
    finally:
        gc.freeze()
        gc.enable()
