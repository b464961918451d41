"""Compares torch.compile(backend="fuse") with eager PyTorch, on the simulator.

test_pip.py runs this in an environment that has torch. The models have random weights.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn

Case = tuple[Any, list[tuple[Any, ...]]]
"""A model, and the arguments of each call."""

# Relative to the largest magnitude in the result. Sums are in another order than PyTorch's.
TOLERANCE = 1e-5


def mlp() -> Case:
    layers = [nn.Linear(40, 96), nn.GELU(), nn.LayerNorm(96), nn.Linear(96, 10), nn.Softmax(-1)]
    return nn.Sequential(*layers), [(torch.randn(7, 40),)]


def encoder_layer() -> Case:
    return nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), [(torch.randn(2, 9, 32),)]


def gpt2() -> Case:
    config = transformers.GPT2Config(
        vocab_size=99,
        n_positions=32,
        n_embd=32,
        n_layer=2,
        n_head=4,
        bos_token_id=0,
        eos_token_id=0,
    )
    return transformers.GPT2LMHeadModel(config), [(torch.randint(99, (2, 11)),)]


def llama() -> Case:
    config = transformers.LlamaConfig(
        vocab_size=99,
        hidden_size=32,
        intermediate_size=88,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
    )
    return transformers.LlamaForCausalLM(config), [(torch.randint(99, (2, 11)),)]


def resnet() -> Case:
    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16], depths=[2, 2], layer_type="basic", num_labels=10
    )
    model = transformers.ResNetForImageClassification(config)
    # The initial statistics would make each batch norm the identity.
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.running_mean.normal_(std=0.1)
            norm.running_var.uniform_(0.5, 2)
    return model, [(torch.randn(2, 3, 32, 32),)]


def changing_sizes() -> Case:
    """From the second call on, PyTorch hands over a graph with symbolic sizes."""

    def function(x: torch.Tensor, scale: float) -> torch.Tensor:
        return (x.flatten(1).relu().cumsum(1) * scale / x.shape[1]).T

    return function, [(torch.randn(n, n + 1, 3).transpose(1, 2), n / 2) for n in (2, 5, 7, 5)]


def gradients() -> Case:
    model = nn.Sequential(nn.Linear(12, 20), nn.Tanh(), nn.Linear(20, 3))
    return model, [(torch.randn(5, 12, requires_grad=True),)]


def masked_attention() -> Case:
    """The other forms of torch.nn's fused inference ops."""
    attention = nn.MultiheadAttention(16, 2, batch_first=True).eval()
    layer = nn.TransformerEncoderLayer(
        16, 2, 24, activation="gelu", batch_first=True, norm_first=True
    ).eval()

    def function(x: torch.Tensor, padding: torch.Tensor, future: torch.Tensor) -> torch.Tensor:
        x, weights = attention(x, x, x, key_padding_mask=padding)
        return weights @ layer(layer(x, src_mask=future), src_key_padding_mask=padding)

    padding = torch.arange(6) >= torch.tensor([[6], [4]])
    return function, [(torch.randn(2, 6, 16), padding, torch.ones(6, 6).triu(1).bool())]


def attention_options() -> Case:
    """Every option of scaled_dot_product_attention but dropout. One row sees no key."""
    attend = nn.functional.scaled_dot_product_attention

    def function(q: torch.Tensor, kv: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        q = attend(q, kv, kv, is_causal=True, enable_gqa=True)
        q = attend(q, kv[:, :1], kv[:, 1:], bias > 0, scale=0.3)
        return attend(q, kv, kv, attn_mask=bias, enable_gqa=True)

    bias = torch.randn(9, 13).index_fill(0, torch.tensor(2), -torch.inf)
    return function, [(torch.randn(2, 4, 9, 16), torch.randn(2, 2, 13, 16), bias)]


CASES: dict[str, Callable[[], Case]] = {
    case.__name__: case
    for case in (
        mlp,
        encoder_layer,
        gpt2,
        llama,
        resnet,
        masked_attention,
        attention_options,
        changing_sizes,
        gradients,
    )
}


def evaluate(model: Any, arguments: tuple[Any, ...]) -> torch.Tensor:
    with torch.set_grad_enabled(arguments[0].requires_grad):
        result = model(*arguments)
        result = getattr(result, "logits", result)
        if arguments[0].requires_grad:
            (result,) = torch.autograd.grad(result.square().sum(), arguments[0])
    return result


def compare(name: str, options: dict[str, Any], report: Path) -> bool:
    torch.manual_seed(0)
    model, calls = CASES[name]()
    if isinstance(model, nn.Module):
        model.eval()
    # With fullgraph, nothing can fall back to eager.
    compiled = torch.compile(model, backend="fuse", fullgraph=True, options=options)
    before = len(report.read_text().splitlines())
    errors, agrees = [], True
    for arguments in calls:
        got, want = evaluate(compiled, arguments), evaluate(model, arguments)
        errors.append(float((got - want).abs().max()))
        agrees &= got.shape == want.shape and errors[-1] <= TOLERANCE * float(want.abs().max())
    launches = len(report.read_text().splitlines()) - before
    print(f"{name:16}{launches:4} launches, largest error {max(errors):.1e}", flush=True)
    return agrees and launches > 0


def check_16_bit_layers(options: dict[str, Any], report: Path) -> bool:
    """Each product is on the tensor cores, and the error is at most twice that of eager PyTorch."""
    torch.manual_seed(0)
    rows, width = 128, 64
    layers = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.Linear(width, width))

    def function(x: torch.Tensor) -> torch.Tensor:
        return nn.functional.scaled_dot_product_attention(layers(x), x, x)

    x = torch.randn(1, 1, rows, width).bfloat16()
    layers.bfloat16()
    before = len(report.read_text().splitlines())
    compiled = torch.compile(function, backend="fuse", fullgraph=True, options=options)
    got, eager = evaluate(compiled, (x,)), evaluate(function, (x,))
    layers.double()
    exact = evaluate(function, (x.double(),))
    flops = sum(json.loads(line)["mma_flops"] for line in report.read_text().splitlines()[before:])
    error, eager_error = (float((y - exact).abs().max()) for y in (got, eager))
    print(f"16-bit layers: largest error {error:.1e}, and {eager_error:.1e} in eager PyTorch")
    return error <= 2 * eager_error and flops >= 4 * rows * width * (width + rows)


def check_autocast(options: dict[str, Any]) -> bool:
    """The scores here are too large for f16 until they are scaled. Each row picks itself."""
    torch.manual_seed(0)

    def function(x: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", torch.float16):
            return nn.functional.scaled_dot_product_attention(x, x, values)

    arguments = (50 * torch.randn(1, 2, 32, 64), torch.randn(1, 2, 32, 64))
    compiled = torch.compile(function, backend="fuse", fullgraph=True, options=options)
    return bool(torch.equal(evaluate(compiled, arguments), evaluate(function, arguments)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of: {', '.join(CASES)} (default: all)")
    parser.add_argument("--chip", default="sm_90a")
    parser.add_argument("--fast-math", action="store_true")
    options = vars(parser.parse_args())
    names = options.pop("names") or CASES
    with tempfile.NamedTemporaryFile() as report:
        os.environ.update(FUSE_DEVICE="sim", FUSE_SIM_CHECK="1", FUSE_SIM_REPORT=report.name)
        wrong = [name for name in names if not compare(name, options, Path(report.name))]
        if names is CASES and not check_16_bit_layers(options, Path(report.name)):
            wrong.append("16-bit layers")
        if names is CASES and not check_autocast(options):
            wrong.append("autocast")
    if wrong:
        print(f"differs from eager PyTorch: {', '.join(wrong)}", file=sys.stderr)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
