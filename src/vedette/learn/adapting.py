"""A saved PPO detector goes on learning, told only which of its verdicts were right."""

from dataclasses import dataclass

import numpy as np

from vedette.errors import VedetteError
from vedette.learn import progress
from vedette.learn.encoding import encode, row_hashes
from vedette.learn.export import to_graph
from vedette.learn.metrics import Detection, score_detection
from vedette.learn.model import AGENT, DETECTOR, FINGERPRINTS, Curve, TableModel
from vedette.learn.neural.ppo import PPOClassifier
from vedette.learn.splits import representatives
from vedette.learn.tables import Table, listed

_CURVE_POINTS = 40


@dataclass(frozen=True, slots=True)
class Adapted:
    model: TableModel
    frozen: Detection  # the old model on the same rows
    adapting: Detection  # each batch, judged before it was learnt from


def adapt(model: TableModel, table: Table, seed: int = 0) -> Adapted:
    """Play the table's distinct rows in random order. The namers stay as they are."""
    manifest, table = model.manifest, table.labelled()
    if AGENT not in model.files:
        raise VedetteError(
            f"{model.name} was trained by {manifest.methods[0]}, which cannot learn from rewards: "
            "train with --method edt-ppo"
        )
    model.check_columns(table)
    if table.attack.all() or not table.attack.any():
        raise VedetteError(
            f"{listed(table.sources, 3)} needs both attacks and benign rows, or the agent would "
            "learn to give one verdict for everything"
        )
    if lacking := [name for name in manifest.compared if name not in table.features]:
        # The model does not use them, but they tell the rows that it has seen from new ones.
        raise VedetteError(f"{listed(table.sources, 3)} lacks the columns {listed(lacking)}")
    hashes = row_hashes({name: table.features[name] for name in manifest.compared})
    order = np.random.default_rng(seed).permutation(representatives(hashes, table.attack))
    rows, attack = encode(manifest.columns, table.features, order), table.attack[order]
    try:
        agent = PPOClassifier.from_safetensors(model.files[AGENT], rows.shape[1], seed)
    except ValueError as error:
        raise VedetteError(f"{model.name} is damaged: {error}") from error

    progress.begin("Adapting")
    frozen = model.alarms(agent.predict_proba(rows)[:, 1])
    alarm = agent.predict_online(rows, attack.astype(int))
    stretches = np.array_split(alarm == attack, min(_CURVE_POINTS, len(rows)))
    ends = np.cumsum([len(stretch) for stretch in stretches])
    points = [(end, stretch.mean()) for end, stretch in zip(ends, stretches, strict=True)]
    curve = Curve(x="Rows adapted to", y="Accuracy", series={"before learning": points})
    changes = {
        "dataset": table.layout.dataset,
        "sources": list(dict.fromkeys([*manifest.sources, *table.sources])),
        "rows": manifest.rows + len(table),
        "split": None,
        "threshold": 0.5,
        "held_out": None,
        "curves": [*manifest.curves, curve],
        "notes": [*manifest.notes, f"Adapted by rewards to {len(rows):,} distinct rows."],
    }
    files = {
        DETECTOR: to_graph(agent, rows.shape[1]),
        AGENT: agent.to_safetensors(),
        FINGERPRINTS: np.union1d(model.fingerprints, hashes).astype("<u8").tobytes(),
    }
    adapted = TableModel(manifest.model_copy(update=changes), {**model.files, **files})
    return Adapted(adapted, score_detection(attack, frozen), score_detection(attack, alarm))
