"""Damage MLIR text at random: its numbers, types, ranks, positions, attributes and order."""

import random
import re
from collections.abc import Callable, Sequence

_NUMBERS = [0, 0, 1, 1, 2, 3, 4, 7, 32, 33, 4096, -1, 2**31, 2**32 + 1, 2**62, 2**63 - 1]
_TYPES = ["i1", "i4", "i8", "i32", "i64", "i128", "ui8", "index", "f16", "bf16", "f64", "tf32"]
_ATTRIBUTES = [
    "#fuse.input<0>",
    "#fuse.input<1, is_ref>",
    "#fuse.output<0>",
    "#fuse.output<0, same_as_ref>",
    "#fuse.local<0>",
    "#fuse.local<1>",
    "#fuse.scalar<0>",
    "#fuse.scalar_shape<0>",
    "#fuse.literal<1 : i32>",
    "#fuse.literal<1.0 : f32>",
    "#fuse.swap_dims<#fuse.input<0>, 0, 1>",
    "#fuse.reshaped<#fuse.input<0>, [#fuse.scalar_shape<0>]>",
    "#fuse.reshaped<#fuse.input<0>, []>",
]
_LAYOUTS = ["#fuse.splat", "#fuse.strided<1>", "#fuse.strided<4>", "#fuse.tiled<wgmma>"]


class Mutator:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)

    def mutate(self, text: str) -> str:
        text = re.sub(r"//.*\n", "\n", text)
        changes = [self._number, self._number, self._type, self._rank, self._attribute]
        changes += [self._layout, self._value, self._clause, self._line]
        for change in self._random.choices(changes, k=self._random.choice([1, 1, 2, 3])):
            text = change(text)
        return text

    def _replace(self, text: str, pattern: str, replace: Callable[[str], str]) -> str:
        """Changes one match, or all that equal it, which the verifier lets through more often."""
        matches = list(re.finditer(pattern, text))
        if not matches:
            return text
        chosen = self._random.choice(matches)
        new = replace(chosen[0])
        if self._random.random() < 0.5:
            return text[: chosen.start()] + new + text[chosen.end() :]
        return re.sub(pattern, lambda match: new if match[0] == chosen[0] else match[0], text)

    def _one_of(self, choices: Sequence[object]) -> Callable[[str], str]:
        return lambda _: str(self._random.choice(choices))

    def _number(self, text: str) -> str:
        return self._replace(
            text, r"(?:(?<![\w%#.])|(?<=[\d?]x))\d+(?![\d.])", self._one_of(_NUMBERS)
        )

    def _type(self, text: str) -> str:
        return self._replace(text, r"(?<=[ x<(])(?:b?f\d+|i\d+|index)\b", self._one_of(_TYPES))

    def _rank(self, text: str) -> str:
        def change(shape: str) -> str:
            sizes = shape.split("x")[:-1]
            at = self._random.randint(0, len(sizes))
            sizes[at : at + self._random.randint(0, 1)] = self._random.choice([[], ["1"], ["?"]])
            return "".join(f"{size}x" for size in sizes)

        return self._replace(text, r"(?<=memref<|tensor<)(?:[\d?]+x)*", change)

    def _attribute(self, text: str) -> str:
        pattern = r"#fuse\.(?:input|output|local|scalar\w*|literal)<[^<>]*>"
        return self._replace(text, pattern, self._one_of(_ATTRIBUTES))

    def _layout(self, text: str) -> str:
        def change(tensor: str) -> str:
            return f"{tensor.split(',')[0].rstrip('>')}, {self._random.choice(_LAYOUTS)}>"

        return self._replace(text, r"tensor<(?:[^<>]|<[^<>]*>)*>", change)

    def _value(self, text: str) -> str:
        return self._replace(
            text, r"%\w+\b(?! =|: )", self._one_of(re.findall(r"%\w+", text) or [""])
        )

    def _clause(self, text: str) -> str:
        optional = r"associative|in_bounds|(?:width|axis|align|run|mask|into) %?\w+"
        optional += r"|(?:(?<=block)|(?<=dims)) \[[^\]]*\]"
        return self._replace(text, optional, self._one_of(["", " []"]))

    def _line(self, text: str) -> str:
        lines = text.splitlines()
        line = lines.pop(self._random.randrange(len(lines)))
        for _ in range(self._random.randint(0, 2)):
            lines.insert(self._random.randint(0, len(lines)), line)
        return "\n".join(lines)
