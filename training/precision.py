"""The device and number format that train fastest on this machine."""

from functools import partial
from typing import Literal

import torch
from timm.optim import muon
from torch import Tensor, nn


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_fast_bfloat16() -> bool:
    """Without hardware support bfloat16 is emulated, which is several times slower than float32."""
    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def training_precision() -> Literal["bf16-mixed", "16-mixed", "32-true"]:
    return "bf16-mixed" if has_fast_bfloat16() else "16-mixed" if torch.cuda.is_available() else "32-true"


def keep_muon_in_a_fast_format() -> None:
    """timm orthogonalises in bfloat16 and has no setting for it. Emulated, that is three quarters of a step."""
    if not has_fast_bfloat16():
        muon.zeropower_via_newtonschulz = partial(muon.zeropower_via_newtonschulz, dtype=torch.float32)


class Float32Conv2d(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.float()).to(input.dtype)


def keep_slow_layers_in_float32(network: nn.Module) -> None:
    """On a CPU, wide or strided depthwise convolutions have no fast bfloat16 gradient: they took half of each step."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d and layer.groups > 1 and max(layer.stride[0], layer.kernel_size[0] // 2) > 1:
            layer.__class__ = Float32Conv2d
