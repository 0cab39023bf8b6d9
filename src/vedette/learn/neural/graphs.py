"""Networks as ONNX graphs."""

import io
import warnings
from typing import Any

import torch
from torch import nn

_OPSET = 17


def graph_of(network: nn.Module, width: int, input: str, *outputs: str) -> bytes:
    """It takes any number of rows, of `width` values each."""
    file: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the exporter's remarks on its own future
        torch.onnx.export(
            network,
            (torch.zeros(2, width),),
            file,
            input_names=[input],
            output_names=list(outputs),
            dynamic_axes={name: {0: "count"} for name in (input, *outputs)},
            opset_version=_OPSET,
            dynamo=False,
        )
    return bytes(file.getvalue())
