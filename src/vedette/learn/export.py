"""Fitted estimators as ONNX graphs, by the stock converters.

Every graph takes "rows" and gives two outputs: each row's label, and its score for each class.
"""

import warnings
from copy import deepcopy
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from onnx import helper
from onnxmltools.convert.lightgbm.operator_converters.LightGbm import convert_lightgbm
from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx.algebra import onnx_ops as ops
from skl2onnx.common.data_types import FloatTensorType
from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from vedette.learn.cleaning import Resampled, SignedLog
from vedette.learn.thresholds import ThresholdClassifier

_OPSET = 17


def to_graph(estimator: Any, width: int) -> bytes:
    """Convert a fitted classifier of whole-number labels that takes `width` inputs."""
    estimator = unwrapped(estimator)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the converters' remarks on each other's versions
        if hasattr(estimator, "network_"):
            return _from_torch(estimator, width)
        return _from_sklearn(estimator, width)


def unwrapped(estimator: Any) -> Any:
    """The estimator inside those that only choose its rows or its threshold."""
    while isinstance(estimator, Resampled | ThresholdClassifier):
        estimator = estimator.estimator_
    return estimator


def _from_sklearn(estimator: Any, width: int) -> bytes:
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    options: dict[str, Any] = {"zipmap": False}
    if isinstance(last, KNeighborsClassifier):
        options["optim"] = "cdist"
    model = convert_sklearn(
        estimator,
        initial_types=[("rows", FloatTensorType([None, width]))],
        options={id(last): options},
        target_opset={"": _OPSET, "ai.onnx.ml": 3},
    )
    model.graph.name = type(last).__name__  # in place of a random one
    if not hasattr(estimator, "predict_proba"):  # margins, as `attack_scores` squashes them
        margins = model.graph.output[1]
        # With two classes, ONNX Runtime gives the second one's margin first, then its negative.
        turn = "Neg" if len(estimator.classes_) == 2 else "Identity"
        model.graph.node.append(helper.make_node(turn, [margins.name], ["turned"]))
        model.graph.node.append(helper.make_node("Sigmoid", ["turned"], ["scores"]))
        margins.name = "scores"
    return bytes(model.SerializeToString())


def _from_torch(estimator: Any, width: int) -> bytes:
    import torch

    from vedette.learn.neural.graphs import graph_of

    class Labelled(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = deepcopy(estimator.network_).cpu()
            self.labels = torch.as_tensor(estimator.classes_, dtype=torch.int64)

        def forward(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            logits = self.network(rows)
            return self.labels[logits.argmax(1)], logits.softmax(1)

    return graph_of(Labelled(), width, "rows", "label", "scores")


def _same_shape(operator: Any) -> None:
    operator.outputs[0].type = deepcopy(operator.inputs[0].type)


def _convert_signed_log(scope: Any, operator: Any, container: Any) -> None:
    rows, version = operator.inputs[0], {"op_version": _OPSET}
    size = ops.OnnxAdd(ops.OnnxAbs(rows, **version), np.ones(1, np.float32), **version)
    parts = ops.OnnxSign(rows, **version), ops.OnnxLog(size, **version)
    ops.OnnxMul(*parts, output_names=operator.outputs, **version).add_to(scope, container)


update_registered_converter(SignedLog, "VedetteSignedLog", _same_shape, _convert_signed_log)
update_registered_converter(
    LGBMClassifier,
    "LightGbmLGBMClassifier",
    calculate_linear_classifier_output_shapes,
    convert_lightgbm,
    options={"nocl": [True, False], "zipmap": [True, False], "raw_scores": [True, False]},
)
