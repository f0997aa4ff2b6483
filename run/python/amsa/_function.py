"""A game's function or array, and which of its arguments it reads."""

import dis
import functools
import inspect
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from types import CodeType
from typing import Any

from ._common import Error

SEES_ALL_LOCALS = {"locals", "vars", "eval", "exec"}


@dataclass(frozen=True)
class Function:
    """Its first two arguments are the time and the crowd."""

    call: Callable[..., Any]
    reads_time: bool
    reads_crowd: bool
    parameters: tuple[str, ...] = ()  # those of the game's that it takes

    @classmethod
    def of(
        cls, name: str, given: Any, parameters: Collection[str], arguments: str = "t, u"
    ) -> "Function":
        if not callable(given):
            return cls(lambda t, u: given, False, False)
        taken = _parameters_taken(name, given, parameters, arguments)
        return cls(given, reads(given, 0), reads(given, 1), taken)

    def bound(self, parameters: Mapping[str, float]) -> Callable[..., Any]:
        """What it does not read is None, so that a hidden use fails and gives no wrong answer."""
        call = functools.partial(self.call, **{name: parameters[name] for name in self.parameters})
        time, crowd = self.reads_time, self.reads_crowd
        return lambda t, u, *rest: call(t if time else None, u.copy() if crowd else None, *rest)


def _parameters_taken(
    name: str, function: Callable[..., Any], parameters: Collection[str], arguments: str
) -> tuple[str, ...]:
    try:
        signature = inspect.signature(function)
    except ValueError:  # compiled code may have none
        return ()
    takes_all = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
    taken = tuple(each for each in parameters if takes_all or each in signature.parameters)
    try:
        signature.bind(*arguments.split(), **dict.fromkeys(taken))
    except TypeError as fault:
        raise Error(f"{name}: it must take ({arguments}), and then parameters: {fault}") from None
    return taken


def reads(function: Any, position: int) -> bool:
    """False only if the function's code never mentions this argument.

    Trying it in a few crowds would miss a dependence that begins at a threshold.
    """
    if not inspect.isroutine(function) and not inspect.isclass(function):
        function = function.__call__
    if inspect.ismethod(function):
        function, position = function.__func__, position + 1
    if not inspect.isfunction(function) or position >= function.__code__.co_argcount:
        return True
    return _mentions(function.__code__, position, function.__doc__)


@functools.lru_cache(256)
def _mentions(code: CodeType, position: int, doc: str | None) -> bool:
    name = code.co_varnames[position]
    if name in code.co_cellvars or SEES_ALL_LOCALS & set(code.co_names):
        return True
    # numexpr and pandas find a variable by a text that names it.
    texts = [text for text in code.co_consts if isinstance(text, str) and text != doc]
    if name in re.findall(r"\w+", " ".join(texts)):
        return True
    return any(
        name in (step.argval if isinstance(step.argval, tuple) else [step.argval])
        for step in dis.get_instructions(code)
    )
