"""Read the signature of `func.func @main` from MLIR text."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import DTYPES

MAIN = re.compile(r"func\.func\s+(?:public\s+)?@main\b")


@dataclass(frozen=True)
class Value:
    """An argument or a result: a ranked tensor or a scalar."""

    name: str
    type: str
    dtype: np.dtype[Any]
    dims: tuple[str, ...]
    """Each a number or "?"."""

    @property
    def is_tensor(self) -> bool:
        return self.type.startswith("tensor")


def strip_comments(text: str) -> str:
    return re.sub(r'("(?:[^"\\\n]|\\.)*")|//.*', lambda match: match[1] or "", text)


def _parse_value(name: str, text: str) -> Value:
    match = re.fullmatch(r"tensor<((?:[\d?]+x)*)(\w+)>", text)
    dims, element = (match[1].split("x")[:-1], match[2]) if match else ([], text)
    if element not in DTYPES:
        raise ValueError(f"unsupported type {text}")
    return Value(name, text, DTYPES[element], tuple(dims))


def parse_signature(text: str) -> tuple[list[Value], list[Value]]:
    """Returns the arguments and the results."""
    pattern = MAIN.pattern + r"\s*\((.*?)\)\s*->\s*(\(.*?\)|[\w<>?]+)"
    match = re.search(pattern, strip_comments(text), re.S)
    if not match:
        raise ValueError("there is no func.func @main with results")
    arguments, results = (re.sub(r"\{[^{}]*\}", "", part) for part in match.groups())
    return (
        [_parse_value(*pair) for pair in re.findall(r"(%[\w.$-]+)\s*:\s*([\w<>?]+)", arguments)],
        [_parse_value(f"result {i}", t) for i, t in enumerate(re.findall(r"[\w<>?]+", results))],
    )
