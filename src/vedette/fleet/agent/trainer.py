"""Retraining when the centre calls a round, with the hyper-parameters that the junction shares."""

import asyncio
import json
import logging
import os
import random
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from vedette.errors import VedetteError
from vedette.fleet.agent.reporter import Reporter
from vedette.fleet.codec import decode, encode
from vedette.fleet.notices import Training
from vedette.fleet.reports import TUNED, Report, Trial
from vedette.knowledge.memos import find_memo, keep_memo
from vedette.knowledge.verdicts import find_verdicts
from vedette.learn.sharing import on_broadcast
from vedette.sensor.live import Sensor

_MEMO = "training"

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Progress:
    format: Literal[1]
    parameters: dict[str, float]
    heard: dict[str, float] | None = None  # the last set that was broadcast
    round: int = 0  # the last that was run


class Trainer:
    """`options` tell `vedette learn` of the sensor's settings and model."""

    def __init__(self, sensor: Sensor, reporter: Reporter, options: Sequence[str]) -> None:
        self.command = [sys.executable, "-m", "vedette", "learn", *options]
        self._sensor, self._reporter, self._random = sensor, reporter, random.Random()
        self._done = Training(1)

    def has_work(self, training: Training) -> bool:
        return self._sensor.settings.fleet.follow_training and training != self._done

    async def follow(self, training: Training) -> None:
        """A round that fails is not tried again. One that is cut short is."""
        progress, judged = await asyncio.to_thread(self._hear, training)
        if training.round > progress.round:
            try:
                trial = await self._learn(training.round, progress.parameters) if judged else None
            except (OSError, VedetteError):
                await asyncio.to_thread(self._finish, training, progress, None)
                raise
            await asyncio.to_thread(self._finish, training, progress, trial)
        self._done = training

    def _hear(self, training: Training) -> tuple[_Progress, bool]:
        """With whether there is any verdict to learn from. Each sensor begins with its own set."""
        origin = self._sensor.origin
        with self._sensor.database.transaction(write=True) as connection:
            if memo := find_memo(connection, origin, _MEMO):
                progress = decode(_Progress, memo)
            else:
                progress = _Progress(1, {n: self._random.choice(some) for n, some in TUNED.items()})
            if training.shared and training.shared != progress.heard:
                chosen = on_broadcast(progress.parameters, training.shared, self._random)
                progress = replace(progress, parameters=dict(chosen), heard=training.shared)
            keep_memo(connection, origin, _MEMO, encode(progress), time.time_ns())
            return progress, bool(find_verdicts(connection, origin, limit=1))

    async def _learn(self, round: int, parameters: dict[str, float]) -> Trial | None:
        log.info("retraining with %s", tuning := json.dumps(parameters))
        process = await asyncio.create_subprocess_exec(
            *self.command,
            *("--state", self._sensor.folder.path, "--tuning", tuning, "--json"),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        )
        try:
            with suppress(ProcessLookupError):
                os.setpriority(os.PRIO_PROCESS, process.pid, 19)  # detection comes first
            output, messages = await process.communicate()
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
        if not output.strip():
            last = messages.decode(errors="replace").strip().rpartition("\n")[2]
            raise VedetteError(f"retraining failed: {last.removeprefix('vedette: ')}")
        outcome = json.loads(output)
        version = outcome["version"] or {}
        log.info(
            "retraining: %s",
            version.get("objection") or version.get("summary") or outcome["remark"],
        )
        # A set whose model failed the reference set is not one to spread.
        return Trial(round, outcome["accuracy"], parameters) if version.get("active") else None

    def _finish(self, training: Training, progress: _Progress, trial: Trial | None) -> None:
        now, memo = time.time_ns(), encode(replace(progress, round=training.round))
        with self._sensor.database.transaction(write=True) as connection:
            self._reporter.add(connection, Report(1, trial=trial), now)
            keep_memo(connection, self._sensor.origin, _MEMO, memo, now)
        self._reporter.committed()
        self._done = training
