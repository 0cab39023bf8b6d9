"""The settings: one TOML file, one table for each part, and a working default for every key."""

import tomllib
from pathlib import Path

from pydantic import Field, ValidationError

from vedette.config.detection import DetectionSettings
from vedette.config.flows import FlowSettings
from vedette.config.knowledge import KnowledgeSettings
from vedette.config.learning import LearningSettings
from vedette.config.network import NetworkSettings
from vedette.config.outputs import OutputSettings
from vedette.config.response import ResponseSettings
from vedette.config.risk import RiskSettings
from vedette.config.section import Section
from vedette.config.sensor import SensorSettings
from vedette.errors import VedetteError

MAX_FILE_BYTES = 4 << 20


class Settings(Section):
    detection: DetectionSettings = Field(default_factory=DetectionSettings)
    flows: FlowSettings = Field(default_factory=FlowSettings)
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    risk: RiskSettings = Field(default_factory=RiskSettings)
    sensor: SensorSettings = Field(default_factory=SensorSettings)
    response: ResponseSettings = Field(default_factory=ResponseSettings)
    knowledge: KnowledgeSettings = Field(default_factory=KnowledgeSettings)
    outputs: OutputSettings = Field(default_factory=OutputSettings)
    learning: LearningSettings = Field(default_factory=LearningSettings)


def load_settings(path: Path | None) -> Settings:
    """Read a configuration file, or give the defaults. Any unknown key or bad value is named."""
    if path is None:
        return Settings()
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise VedetteError(f"{path} is larger than the {MAX_FILE_BYTES >> 20} MiB allowed")
    try:
        return Settings.model_validate(tomllib.loads(data.decode("utf-8-sig")))
    except UnicodeDecodeError as error:
        raise VedetteError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise VedetteError(f"{path} is not valid TOML: {error}") from error
    except ValidationError as error:
        raise VedetteError(f"{path}: {describe_faults(error)}") from error


def describe_faults(error: ValidationError) -> str:
    faults = []
    for fault in error.errors():
        key = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            faults.append(f"unknown key {key}")
        else:
            faults.append(f"{key}: {fault['msg'].removeprefix('Value error, ')}")
    return "; ".join(faults)
