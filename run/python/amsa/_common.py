"""What the modules share."""

import os
from collections.abc import Mapping
from typing import Any

FilePath = str | os.PathLike[str]


class Error(Exception):
    """Bad input, or a failure of the program. `status` is the exit status that stands for it."""

    def __init__(self, message: str, status: int = 2) -> None:
        super().__init__(message)
        self.status = status


def is_result(value: Any) -> bool:
    """By its looks, since xarray is slow to import."""
    return isinstance(value, Mapping) and hasattr(value, "children")


def dotted(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turns {"stop": {"seconds": 1}} into {"stop.seconds": 1}."""
    flat = {}
    for key, value in settings.items():
        if isinstance(value, Mapping) and not is_result(value):
            flat.update(dotted(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat
