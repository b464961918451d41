"""Time one kernel beside its rivals, in a process of its own, because a fault ends a context.

Appends a line of JSON for each contender as it goes, the slowest to compile last.
"""

import functools
import json
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor

from . import runtime
from .devices import Call, Gpu, Rehearsal
from .manifest import Operand, Timed, load_manifest
from .table import COMPILED, COPY, FUSE, TRITON
from .torch_kernels import FUNCTIONS, LIBRARIES, Function

# Between two uses of a buffer, this many times the size of L2 passes through it.
_CACHE_MULTIPLE = 4


def _draw(operand: Operand, device: str) -> Tensor:
    kind, _, rest = operand.recipe.rstrip(")").partition("(")
    first, second = map(float, rest.split(","))
    values = torch.empty(operand.shape, device=device)
    fill = values.normal_ if kind == "normal" else values.uniform_
    fill(first, second)
    return (values.floor() if kind == "range" else values).to(getattr(torch, operand.dtype))


class Contest:
    """Several sets of random inputs and of results, and a call on each for any contender."""

    def __init__(self, case: Timed, device: Gpu | Rehearsal) -> None:
        self.case, self.device = case, device
        operands = [*case.inputs, *case.results]
        self.bytes = sum(math.prod(o.shape) * getattr(torch, o.dtype).itemsize for o in operands)
        count = 2 + _CACHE_MULTIPLE * device.cache_bytes() // self.bytes
        self.inputs = [[_draw(o, device.name) for o in case.inputs] for _ in range(count)]

    def _new_results(self) -> list[Tensor]:
        return [
            torch.full(o.shape, math.nan, dtype=getattr(torch, o.dtype), device=self.device.name)
            for o in self.case.results
        ]

    def _verified(self, run: Callable[[list[Tensor], list[Tensor]], object]) -> list[Call]:
        sets = [(inputs, self._new_results()) for inputs in self.inputs]
        inputs, results = sets[0]
        run(inputs, results)
        wide = [tensor.float() if tensor.is_floating_point() else tensor for tensor in inputs]
        reference = FUNCTIONS[self.case.kernel](*wide)
        expected = reference if isinstance(reference, tuple) else (reference,)
        atol, rtol = self.case.tolerance or (0, 0)
        for got, want in zip(results, expected, strict=True):
            torch.testing.assert_close(self.device.fetch(got).float(), want, atol=atol, rtol=rtol)
        return [functools.partial(run, *each) for each in sets]

    def fuse(self) -> list[Call]:
        model, address = runtime.Model(self.case), self.device.address
        size = model.workspace_bytes([*map(address, self.inputs[0])])
        workspace = torch.empty(max(size, 1), dtype=torch.int8, device=self.device.name)

        def run(inputs: list[Tensor], results: list[Tensor]) -> None:
            tensors = [*map(address, inputs)], [*map(address, results)]
            model.run(*tensors, address(workspace), size, self.device.stream())

        return self._verified(run)

    def triton(self) -> list[Call]:
        from triton.tools.tensor_descriptor import TensorDescriptor

        from .triton_kernels import plan

        launch = plan(self.case.kernel, self.case.sizes)

        def run(inputs: list[Tensor], results: list[Tensor]) -> None:
            tensors = [*inputs, *results]
            for position, box in launch.boxes.items():
                tensors[position] = TensorDescriptor.from_tensor(tensors[position], box)
            tuning = {"num_warps": launch.warps, "num_stages": launch.stages}
            launch.kernel[launch.grid](*tensors, *launch.constants, **tuning)

        return self._verified(run)

    def copy(self) -> list[Call]:
        """Reads and writes as many bytes in all as the kernel must."""
        noise = Operand([2, self.bytes // 512 * 64], "float32", "normal(0, 1)")
        pairs = [_draw(noise, self.device.name) for _ in self.inputs]
        return [functools.partial(target.copy_, source) for target, source in pairs]

    def library(self, function: Function) -> list[Call]:
        return [functools.partial(function, *inputs) for inputs in self.inputs]

    def compiled(self) -> list[Call]:
        return self.library(torch.compile(FUNCTIONS[self.case.kernel], dynamic=False))


def _contenders(
    contests: Sequence[Contest],
) -> Iterator[tuple[Contest, str, Callable[[], list[Call]]]]:
    for contest in contests:
        yield contest, FUSE, contest.fuse
        yield contest, COPY, contest.copy
        for name, function in LIBRARIES.get(contest.case.kernel, {}).items():
            yield contest, name, functools.partial(contest.library, function)
    for name, method in ((TRITON, Contest.triton), (COMPILED, Contest.compiled)):
        for contest in contests:
            if isinstance(contest.device, Gpu):
                yield contest, name, functools.partial(method, contest)


def main(choice: str, kernel: str, sizes: Sequence[str], output: Path) -> None:
    torch.manual_seed(0)
    _, is_simulator = runtime.open_device(choice)
    device = Rehearsal() if is_simulator else Gpu()
    cases = [case for case in load_manifest().timed if case.kernel == kernel and case.size in sizes]
    for contest, name, prepare in _contenders([Contest(case, device) for case in cases]):
        record: dict[str, object] = {"kernel": kernel, "size": contest.case.size, "contender": name}
        try:
            record["microseconds"] = device.microseconds(prepare())
        except Exception as error:  # A rival may lack this chip or this size in any way.
            record["error"] = f"{type(error).__name__}: {error}"
        with output.open("a") as file:
            print(json.dumps(record), file=file)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[4:], Path(sys.argv[3]))
