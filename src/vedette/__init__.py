"""Vedette names attacks in network traffic from headers and timing alone."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vedette.errors import VedetteError as VedetteError
    from vedette.features.flows.meter import flows as flows
    from vedette.sensor.scan import scan as scan

__version__ = "0.1.0"

# ONNX Runtime's wheels report to their maker unless this is set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Each is imported when it is first used, so that importing the package costs nothing.
_EXPORTS = {
    "VedetteError": "vedette.errors",
    "flows": "vedette.features.flows.meter",
    "scan": "vedette.sensor.scan",
}


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_EXPORTS]
