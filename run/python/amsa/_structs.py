"""The structs and constants of src/python/bridge.h."""

from collections.abc import Sequence
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_uint64,
    c_void_p,
)
from typing import Any

FUNCTIONS = ("reward", "terminal_reward", "transition", "step", "outputs")
CHOICE_FUNCTIONS = ("reward", "bounds", "terminal_reward", "outputs")
CONCAVE, MONOTONE = 2, 4
KINDS = ("mfg", "mdp", "zero_sum", "markov_game")
PLAYERS, AXES = 20, 24
SEES_TIME, SEES_AGGREGATES = 1, 4
TEXT_LABEL, NUMBER_LABEL = 1, 2
STOP_SOON, STOP_NOW = 1, 2
WORLD, SELF = -1, -2
UNSET = -(2**63)
WHOLE_BATCH = 4096
MESSAGE_SIZE = 1024

Texts = POINTER(c_char_p)


def texts(values: Sequence[bytes]) -> Any:
    return (c_char_p * len(values))(*values)


def _all(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Answers(Structure):
    _fields_ = (*_all(c_int64, "sees slots width"), *_all(c_void_p, "times crowds values"))


class Question(Structure):
    _fields_ = (
        ("time", c_int64),
        *_all(c_void_p, "aggregates state choice"),
        ("answers", c_void_p * 2),
    )


class Choice(Structure):
    _fields_ = (
        *_all(c_int64, "promises sees_aggregates has_bounds aggregates"),
        ("weights", c_void_p),
    )


class Arrays(Structure):
    _fields_ = (
        *_all(c_int64, "handle answered"),
        ("answers", Answers * len(FUNCTIONS)),
        *_all(c_void_p, "row_start successor state action next"),
        ("question", Question),
    )


Open = CFUNCTYPE(None, POINTER(Arrays), POINTER(c_double), c_int64)
Ask = CFUNCTYPE(None, c_int64, c_int, c_int64, c_int, c_uint64)
Close = CFUNCTYPE(None, c_int64)
Tell = CFUNCTYPE(None, c_char_p, c_char_p)
Poll = CFUNCTYPE(None)


class NamedAxis(Structure):
    _fields_ = (("name", c_char_p), ("values", POINTER(c_double)), ("labels", Texts))


def named_axis(name: str, values: Sequence[Any]) -> NamedAxis:
    if isinstance(values[0], str):
        return NamedAxis(name.encode(), labels=texts([label.encode() for label in values]))
    return NamedAxis(name.encode(), (c_double * len(values))(*values))


class Game(Structure):
    _fields_ = (
        *_all(c_int64, "kind criterion horizon"),
        ("discount", c_double),
        *_all(c_int64, "states actions players"),
        ("player_actions", c_int64 * PLAYERS),
        ("discounts", c_void_p),
        ("grid", c_int64 * 4),
        ("grid_axes", NamedAxis * 4),
        *_all(c_int64, "sees_actions is_simulator has_terminal_reward lists_successors"),
        *_all(c_void_p, "initial legal"),
        ("labels", Texts * AXES),
        ("label_types", c_int64 * AXES),
        ("choice", POINTER(Choice)),
        ("parameters", c_int64),
        *_all(Texts, "parameter_names parameter_defaults"),
        ("outputs", c_int64),
        ("output_names", Texts),
        ("open", Open),
        ("ask", Ask),
        ("close", Close),
    )


class Entry(Structure):
    _fields_ = (
        *_all(c_char_p, "path attribute"),
        ("type", c_char * 16),
        ("axes", c_int64),
        ("shape", c_int64 * 8),
        ("values", c_void_p),
    )


Take = CFUNCTYPE(None, POINTER(Entry), c_int64)


class Job(Structure):
    _fields_ = (
        *_all(c_char_p, "command config"),
        ("count", c_int64),
        ("assignments", Texts),
        *_all(c_char_p, "source output"),
        *_all(c_int64, "mode trial"),
        ("game", POINTER(Game)),
        ("tell", Tell),
        ("poll", Poll),
        ("take", Take),
        ("request", c_int64),
    )
