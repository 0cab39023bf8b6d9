"""A trained table model: its manifest, and judging rows with it. It needs no training library."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, Field, model_validator

from vedette.detect.folder import Manifest, load_graph, read_file, read_manifest, write_folder
from vedette.errors import VedetteError
from vedette.learn import progress
from vedette.learn.choices import Meter, Split
from vedette.learn.encoding import Column, Hashes, Matrix, encode
from vedette.learn.metrics import Detection
from vedette.learn.tables import BENIGN, Table, listed, read_table
from vedette.learn.tables.cic import incomparable

DETECTOR, FAMILY_NAMER, FINGERPRINTS = "detector.onnx", "family.onnx", "training-rows.bin"
AGENT = "agent.safetensors"  # what a PPO detector needs to go on learning

_ENCODED_ROWS = 50_000
_MAX_THREADS = 16
# KNN holds a distance for each pair of rows, and a network each row's ramps.
_RUN_ROWS = 1024


class Curve(BaseModel):
    """A learning curve: named series of (x, y) points."""

    x: str
    y: str
    series: dict[str, list[tuple[float, float]]]


class TableManifest(Manifest):
    kind: str = "table"
    methods: list[str] = Field(min_length=1)  # one for each level
    selection: str
    seed: int
    dataset: str
    meter: Meter | None
    sources: list[str]
    rows: int  # of the training table, with its duplicates
    split: Split | None  # how test rows were held back from the sources
    label: str | None  # as the user gave them
    benign: list[str]
    columns: list[Column]  # the graphs' inputs
    compared: dict[str, bool]  # the columns behind `FINGERPRINTS`, and whether each is a number
    left_out: dict[str, str]
    threshold: float = Field(ge=0)
    subtypes: list[str]  # the namers' labels are places in this list
    families: dict[str, str]
    namers: dict[int, str | int]  # by `FAMILY_NAMER`'s label: a graph, or the only subtype
    held_out: Detection | None = None  # the rows on which the threshold was set
    agreement: float = 1  # of the graphs' labels with the estimators', on a sample of training rows
    ranking: dict[str, float] = Field(default_factory=dict)
    ranked_by: str = ""
    curves: list[Curve] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        places = [namer for namer in self.namers.values() if isinstance(namer, int)]
        named = all(0 <= place < len(self.subtypes) for place in places)
        if not (self.namers and named and {*self.subtypes} <= {*self.families}):
            raise ValueError("its subtypes, families and namers do not fit together")
        kinds = {column.name: column.categories is None for column in self.columns}
        if not kinds or kinds.items() - self.compared.items():
            raise ValueError("its columns are not among those that it was trained on")
        return self


@dataclass(frozen=True)
class TableModel:
    manifest: TableManifest
    files: Mapping[str, bytes]
    name: str = "the model"  # for messages

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        manifest = read_manifest(Path(folder), TableManifest)
        names = dict.fromkeys([FINGERPRINTS, *_graph_names(manifest), *manifest.files])
        files = {name: read_file(Path(folder), manifest, name) for name in names}
        if len(files[FINGERPRINTS]) % 8:
            raise VedetteError(f"{Path(folder, FINGERPRINTS)} is damaged: it is cut short")
        return cls(manifest, files, str(folder))

    def save(self, folder: Path | str, *, force: bool = False) -> None:
        write_folder(Path(folder), self.manifest, self.files, force=force)

    def read(
        self,
        *paths: Path | str,
        label: str | None = None,
        benign: Collection[str] = (),
        meter: Meter | None = None,
        labels: bool = True,
    ) -> Table:
        """Read tables as the training table was read: the same columns, of the same kinds."""
        manifest = self.manifest
        label, benign = label or manifest.label, benign or manifest.benign
        return read_table(
            *paths,
            label=label,
            benign=benign,
            meter=meter,
            numeric=manifest.compared,
            labels=labels,
        )

    def mismatch(self, table: Table) -> tuple[list[str], list[str]]:
        """The model's columns that the table lacks, and those that mean something else in it."""
        names = [column.name for column in self.manifest.columns]
        missing = [name for name in names if name not in table.features]
        shared = [name for name in names if name in table.features]
        if 2 * len(shared) < len(names):
            raise VedetteError(
                f"{listed(table.sources, 3)} ({table.layout.dataset}) lacks most columns of this "
                f"model ({self.manifest.dataset}): {listed(missing)}"
            )
        return missing, incomparable(self.manifest.meter, table.layout.meter, shared)

    def check_columns(self, table: Table) -> None:
        """Refuse a table unless it has every column of the model, with the same meaning."""
        missing, differing = self.mismatch(table)
        if differing:
            raise VedetteError(
                f"the model was trained on columns from the meter {self.manifest.meter}, and "
                f"{listed(table.sources, 3)} is from {table.layout.meter}, where {len(differing)} "
                f"of them mean something else ({listed(differing, 3)}). Train on a table from the "
                "same meter, or give --meter if this one's origin was misread"
            )
        if missing:
            raise VedetteError(f"{listed(table.sources, 3)} lacks the columns {listed(missing)}")

    def predict(self, table: Table) -> pl.DataFrame:
        """Each row's verdict, in order: attack, score, family and subtype."""
        self.check_columns(table)
        scores, named = self.judge(table)
        cells = [table.features[column.name] for column in self.manifest.columns]
        empty = pl.DataFrame(cells).select(pl.all_horizontal(pl.all().is_null())).to_series()
        subtypes = named.fill_null(BENIGN)
        verdicts = pl.DataFrame(
            {
                "attack": named.is_not_null(),
                "score": scores,
                "family": subtypes.replace(self.manifest.families),
                "subtype": subtypes,
            }
        )
        return verdicts.select(pl.when(~empty).then(pl.all()))  # no verdict without evidence

    def judge(
        self, table: Table, also_name: NDArray[np.bool_] | None = None
    ) -> tuple[NDArray[np.float32], pl.Series]:
        """Each row's score, and the subtype of those over the threshold or in `also_name`.

        Unlike `predict` it refuses nothing: a column that the table lacks counts as missing.
        """
        scores, places = np.empty(len(table), np.float32), np.full(len(table), -1)
        threads = min(pl.thread_pool_size(), _MAX_THREADS)
        size = min(_ENCODED_ROWS, 1 + len(table) // threads)

        def judge_piece(start: int) -> float:
            span = slice(start, start + size)
            features = {name: cells[span] for name, cells in table.features.items()}
            rows = encode(self.manifest.columns, features)
            scores[span] = self._run(DETECTOR, rows, output=1)[:, 1]
            wanted = self.alarms(scores[span]) | (False if also_name is None else also_name[span])
            places[span][wanted] = self._name(rows[wanted])
            return (start + len(rows)) / len(table)

        with ThreadPoolExecutor(threads, "vedette-judge") as pool:
            for done in pool.map(judge_piece, range(0, len(table), size)):
                progress.advance(done)
        names: Sequence[str | None] = [None, *self.manifest.subtypes]
        return scores, pl.Series("subtype", names, pl.String).gather(places + 1)

    def alarms(self, scores: NDArray[Any]) -> NDArray[np.bool_]:
        return scores > np.float64(self.manifest.threshold)

    @property
    def fingerprints(self) -> Hashes:
        """The hash of each distinct training row."""
        return np.frombuffer(self.files[FINGERPRINTS], "<u8")

    def _name(self, rows: Matrix) -> NDArray[np.intp]:
        namers, places = self.manifest.namers, np.zeros(len(rows), np.intp)
        families = self._run(FAMILY_NAMER, rows) if len(namers) > 1 and len(rows) else None
        for family, namer in namers.items():
            chosen: Any = slice(None) if families is None else families == family
            if len(members := rows[chosen]):
                places[chosen] = self._run(namer, members) if isinstance(namer, str) else namer
        if not np.isin(places, range(len(self.manifest.subtypes))).all():
            raise VedetteError(f"{self.name} is damaged: its manifest lacks some of its subtypes")
        return places

    def _run(self, name: str, rows: Matrix, output: int = 0) -> NDArray[Any]:
        graph = self._graphs[name]
        takes = [(given.name, given.type, given.shape[1:]) for given in graph.get_inputs()]
        if takes != [("rows", "tensor(float)", [rows.shape[1]])] or len(graph.get_outputs()) != 2:
            raise VedetteError(f"{self.name} is damaged: {name} does not fit its manifest")
        wanted = [graph.get_outputs()[output].name]
        batches = (rows[start : start + _RUN_ROWS] for start in range(0, len(rows), _RUN_ROWS))
        return np.concatenate([graph.run(wanted, {"rows": batch})[0] for batch in batches])

    @cached_property
    def _graphs(self) -> dict[str, Any]:
        names = _graph_names(self.manifest)
        return {name: load_graph(self.files[name], name) for name in names}


def _graph_names(manifest: TableManifest) -> list[str]:
    namers = [namer for namer in manifest.namers.values() if isinstance(namer, str)]
    return [DETECTOR, *namers, *[FAMILY_NAMER] * (len(manifest.namers) > 1)]
