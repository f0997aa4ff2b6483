"""The mark long_after(N) makes all but the first N quick cases of a test long."""

from collections import Counter

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    quick = Counter()
    for item in items:
        mark = item.get_closest_marker("long_after")
        if mark and not item.get_closest_marker("long"):
            quick[item.function] += 1
            if quick[item.function] > mark.args[0]:
                item.add_marker("long")
