"""The ten kernels in PyTorch: the source for torch.compile and, on f32 inputs, the reference."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

Function = Callable[..., Any]


def _rmsnorm_residual(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    total = x.float() + residual.float()
    scale = torch.rsqrt(total.square().mean(-1, keepdim=True) + 1e-5)
    return (total * scale * weight).to(x.dtype), total.to(x.dtype)


def _int4_matmul(x: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
    nibbles = torch.stack([packed & 15, (packed >> 4) & 15], -1).reshape(len(packed), -1, 128)
    weights = (nibbles - 8).half() * scales.half().T[:, :, None]
    return x @ weights.flatten(1).T.to(x.dtype)


def _attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True)[0]


def _attention_by(backend: SDPBackend, *inputs: Tensor) -> Tensor:
    with sdpa_kernel(backend):
        return _attention(*inputs)


FUNCTIONS: dict[str, Function] = {
    "bias_gelu": lambda x, bias: functional.gelu(x + bias, approximate="tanh"),
    "swiglu": lambda gate, up: functional.silu(gate) * up,
    "transpose_add": lambda a, b: (b + a.T).contiguous(),
    "softmax": lambda x: torch.softmax(x, -1),
    "layernorm": lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias),
    "rmsnorm_residual": _rmsnorm_residual,
    "column_sum": lambda x: x.sum(0),
    "matmul_bias_gelu": lambda a, b, bias: functional.gelu(a @ b + bias, approximate="tanh"),
    "int4_matmul": _int4_matmul,
    "causal_attention": _attention,
}

# The vendors' kernels. cuBLAS does no epilogue.
LIBRARIES: dict[str, dict[str, Function]] = {
    "matmul_bias_gelu": {"cuBLAS": lambda a, b, bias: a @ b},
    "causal_attention": {
        "flash": functools.partial(_attention_by, SDPBackend.FLASH_ATTENTION),
        "cuDNN": functools.partial(_attention_by, SDPBackend.CUDNN_ATTENTION),
        "efficient": functools.partial(_attention_by, SDPBackend.EFFICIENT_ATTENTION),
    },
}
