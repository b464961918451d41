"""`torch.compile(model, backend="fuse")`, by way of torch-mlir's linalg."""

import contextlib
import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd
from torch.fx.experimental.proxy_tensor import make_fx
from torch_mlir.extras.fx_decomp_util import get_decomposition_table
from torch_mlir.fx import stateless_fx_import

from ._compile import compile
from ._diagnostics import Diagnostic
from ._errors import CompileError
from ._torch_decompositions import DECOMPOSITIONS, attention

_ALIGNMENT = 16


def _choose_chip(device: torch.device) -> str:
    if device.type != "cuda":
        return "sm_80"
    major, minor = torch.cuda.get_device_capability(device)
    return "sm_90a" if major == 9 else f"sm_{major}{minor}"


def _make_dense(tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.detach().resolve_neg().contiguous()
    return tensor.clone() if tensor.is_cuda and tensor.data_ptr() % _ALIGNMENT else tensor


def _restore_strides(result: torch.Tensor, traced: torch.Tensor) -> torch.Tensor:
    """Code that was traced with the graph may take views that need the strides it saw."""
    if traced.is_contiguous():
        return result
    # Those of an expanded tensor cannot be written through; empty_like makes them dense.
    strides = torch.empty_like(traced).stride()
    return result.new_empty_strided(result.shape, strides).copy_(result)


def _refuse_leftovers(operation: Any) -> None:
    """torch-mlir leaves sorts and scatters in a dialect of its own, which fuse cannot parse."""
    if operation.name.startswith("tm_tensor."):
        message = f"cannot compile '{operation.name}', which torch-mlir does not lower to linalg"
        raise CompileError([Diagnostic("error", message)])
    for region in operation.regions:
        for block in region:
            for child in block:
                _refuse_leftovers(child.operation)


class _Specialisation:
    """A graph, compiled for one set of sizes."""

    def __init__(
        self, graph: torch.fx.GraphModule, inputs: Sequence[Any], options: Mapping[str, Any]
    ) -> None:
        # Sizes are inputs of their own in a dynamic graph. Here they become constants.
        def run_on_tensors(*tensors: torch.Tensor) -> Any:
            given = iter(tensors)
            # An interpreter hands each node's line of Python on to what it becomes.
            run = torch.fx.Interpreter(graph).run
            return run(*(next(given) if torch.is_tensor(x) else x for x in inputs))

        tensors = [x.detach() for x in inputs if torch.is_tensor(x)]
        with torch.no_grad(), torch.fx.traceback.preserve_node_meta():
            traced = make_fx(
                run_on_tensors,
                get_decomposition_table() | DECOMPOSITIONS,
                tracing_mode="fake",
                _allow_non_fake_inputs=True,
            )(*tensors)

        # Only tensors are computed. Others, such as a missing gradient, are known by now.
        output = traced.graph.output_node()
        self.outputs = list(output.args[0])
        nodes = list(dict.fromkeys(x for x in self.outputs if isinstance(x, torch.fx.Node)))
        output.args = (tuple(nodes),)
        traced.graph.eliminate_dead_code()
        traced.recompile()
        self.results = {node: node.meta["val"] for node in nodes}

        devices = [x.device for x in [*tensors, *self.results.values()] if x.is_cuda]
        self.device = devices[0] if devices else torch.device("cpu")
        module = stateless_fx_import(traced, output_type="linalg-on-tensors")
        _refuse_leftovers(module.operation)
        self.model = compile(module, **{"chip": _choose_chip(self.device), **options})

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        results = {
            node: torch.empty(traced.shape, dtype=traced.dtype, device=traced.device)
            for node, traced in self.results.items()
        }
        is_cuda = self.device.type == "cuda"
        with torch.cuda.device(self.device) if is_cuda else contextlib.nullcontext():
            tensors = [_make_dense(x) for x in inputs if torch.is_tensor(x)]
            self.model(*tensors, out=tuple(results.values()))
        results = {node: _restore_strides(x, self.results[node]) for node, x in results.items()}
        return [results[x] if isinstance(x, torch.fx.Node) else x for x in self.outputs]


def _describe(value: Any) -> Hashable:
    if torch.is_tensor(value):
        return value.shape, value.stride(), value.dtype, value.device
    return repr(value)


def _compile_lazily(
    graph: torch.fx.GraphModule, examples: Sequence[Any], options: Mapping[str, Any]
) -> Any:
    # Decomposing an op can change its result's strides, and so forbid a view. Nothing in this
    # graph is mutated, so a copy will do.
    for node in graph.graph.nodes:
        if node.target in (torch.ops.aten.view.default, torch.ops.aten._unsafe_view.default):
            node.target = torch.ops.aten.reshape.default
    graph.recompile()
    known: dict[Hashable, _Specialisation] = {}

    def run(*inputs: Any) -> list[Any]:
        key = tuple(map(_describe, inputs))
        if key not in known:
            known[key] = _Specialisation(graph, inputs, options)
        return known[key](inputs)

    return make_boxed_func(run)


def backend(
    graph: torch.fx.GraphModule, examples: Sequence[Any], options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """The `options` of torch.compile are the keywords of fuse_mlir.compile."""
    # Before autograd, which would pick one of several ops by the device.
    for node in graph.graph.nodes:
        if node.target is torch.nn.functional.scaled_dot_product_attention:
            node.target = attention
    graph.recompile()
    compiler = functools.partial(_compile_lazily, options=options or {})
    compiled: Callable[..., Any] = aot_autograd(fw_compiler=compiler)(graph, examples)
    return compiled
