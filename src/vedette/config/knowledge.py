"""Settings of the knowledge base."""

import os
import re
from pathlib import Path

from platformdirs import user_state_path
from pydantic import Field, SecretStr, field_validator

from vedette.config.section import Section


class KnowledgeSettings(Section):
    """Where state is kept, and for how long. Ages count from when a row was stored."""

    state: Path | None = Field(
        default=None,
        description="The state folder: `/var/lib/vedette` for root, `~/.local/state/vedette` "
        "for others. `--state` overrides it.",
    )
    database: SecretStr | None = Field(
        default=None,
        description="A URL such as `postgresql://vedette@db/vedette`, to use instead of SQLite.",
    )
    max_megabytes: int = Field(default=2000, ge=16, description="The cap on the state folder.")
    bulk_days: float = Field(
        default=7, gt=0, le=36_500, description="How long windows and resource use are kept."
    )
    history_days: float = Field(
        default=90, gt=0, le=36_500, description="How long risk history and timelines are kept."
    )
    incident_days: float = Field(
        default=365, gt=0, le=36_500, description="How long incidents and responses are kept."
    )
    archive: Path | None = Field(
        default=None, description="A folder that takes what has aged out, in place of deletion."
    )
    benign_windows_per_second: int = Field(
        default=50,
        ge=0,
        description="The size of the random sample kept of benign windows. Flagged ones are "
        "all kept.",
    )

    @field_validator("database")
    @classmethod
    def _database(cls, value: SecretStr | None) -> SecretStr | None:
        if value is None or re.match(r"postgres(ql)?(\+\w+)?://", value.get_secret_value()):
            return value
        raise ValueError("write a URL such as postgresql://USER@HOST/NAME")

    def folder(self, given: Path | None = None) -> Path:
        if chosen := given or self.state:
            return chosen
        return Path("/var/lib/vedette") if os.geteuid() == 0 else user_state_path("vedette")
