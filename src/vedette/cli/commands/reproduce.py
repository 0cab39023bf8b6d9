"""`vedette reproduce`: a paper's experiments, with its claims beside the measurements."""

import json
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from vedette.cli import options, workbench

app = typer.Typer()


class Paper(StrEnum):
    """Each has a module of its name in `vedette.learn.reproduce`."""

    EDT_PPO = "edt-ppo"
    HIERARCHICAL = "hierarchical"
    KNOWLEDGE_CHAIN = "knowledge-chain"
    DISTRIBUTED_AGENTS = "distributed-agents"


@app.command()
def reproduce(
    paper: Annotated[Paper, typer.Argument(metavar="|".join(Paper))],
    data: Annotated[
        list[Path],
        typer.Option(metavar="DIR", help="A folder that holds the data sets. Repeatable."),
    ],
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Runs of each experiment.")] = 3,
    quick: Annotated[
        bool, typer.Option("--quick", help="One short run on few rows, to check the set-up.")
    ] = False,
    full: Annotated[
        bool, typer.Option("--full", help="For hierarchical: use every row, not samples.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Rerun a paper's experiments, and show its claims beside what is measured."""
    from vedette.cli.extras import needs_extra
    from vedette.learn.reproduce import Study

    study, findings = Study(data, range(1 if quick else seeds), quick, full), []
    with needs_extra("train"), workbench.showing_progress("Finding the data sets"):
        module = import_module(f"vedette.learn.reproduce.{paper.replace('-', '_')}")
        for finding in module.run(study):
            findings.append(finding.as_json())
            if not as_json:
                workbench.print_sheet(finding.sheet())
    if as_json:
        runs = {"paper": paper, "seeds": list(study.seeds), "quick": quick, "full": full}
        print(json.dumps({"format": 1, **runs, "findings": findings}, indent=1))
