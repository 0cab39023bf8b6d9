"""The settings: one TOML file, one table for each part, and a working default for every key."""

from pathlib import Path

from pydantic import Field

from vedette.config.console import ConsoleSettings
from vedette.config.detection import DetectionSettings
from vedette.config.fleet import CentreSettings, FleetSettings
from vedette.config.flows import FlowSettings
from vedette.config.knowledge import KnowledgeSettings
from vedette.config.learning import LearningSettings
from vedette.config.netconf import NetconfSettings
from vedette.config.network import NetworkSettings
from vedette.config.outputs import OutputSettings
from vedette.config.reading import read_settings
from vedette.config.response import ResponseSettings
from vedette.config.risk import RiskSettings
from vedette.config.section import Section
from vedette.config.sensor import SensorSettings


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
    netconf: NetconfSettings = Field(default_factory=NetconfSettings)
    fleet: FleetSettings = Field(default_factory=FleetSettings)
    centre: CentreSettings = Field(default_factory=CentreSettings)
    console: ConsoleSettings = Field(default_factory=ConsoleSettings)


def load_settings(path: Path | None) -> Settings:
    """Read a configuration file, or give the defaults. Any unknown key or bad value is named."""
    return Settings() if path is None else read_settings(path, Settings)
