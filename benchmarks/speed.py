"""Time `vedette flows` and `vedette scan` beside their peers, as whole processes.

    python -m benchmarks.speed PATH/make_load.py [CASE...] [--keep DIR] [--runs N]

Needs GNU time, editcap, gzip, xz and zstd, and 30 GB for the inputs. A peer that is not
installed (nfpcapd, Suricata, NFStream) is named and left out. Programs take turns, and each one's
fastest run is reported, with the file in the page cache and the kernels compiled.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from benchmarks.shapes import SHAPES

MIXED = 10_000_000
VEDETTE = [sys.executable, "-m", "vedette"]
NFSTREAM = (
    "import sys, nfstream; "
    "sum(1 for _ in nfstream.NFStreamer(sys.argv[1], statistical_analysis=True, n_dissections=0))"
)
# Each runs in an empty folder, with the capture in place of {}.
PROGRAMS = {
    "flows": [*VEDETTE, "flows", "{}", "-o", "flows.parquet"],
    "flows-csv": [*VEDETTE, "flows", "{}", "-o", "flows.csv"],
    "scan": [*VEDETTE, "scan", "{}", "--json"],
    "scan-report": [*VEDETTE, "scan", "{}", "--report", "report.html"],
    "scan-pipe": ["sh", "-c", 'cat "$0" | "$@"', "{}", *VEDETTE, "scan", "-", "--json"],
    "flows-python": [sys.executable, "-c", "import sys, vedette; vedette.flows(sys.argv[1])", "{}"],
    "scan-python": [sys.executable, "-c", "import sys, vedette; vedette.scan(sys.argv[1])", "{}"],
    "nfpcapd": ["nfpcapd", "-r", "{}", "-w", "."],
    "suricata": ["suricata", "-r", "{}", "-k", "none", "-S", os.devnull, "--runmode", "single"],
    "nfstream": [sys.executable, "-c", NFSTREAM, "{}"],
    **{tool: [tool, "-t", "{}"] for tool in ("gzip", "xz", "zstd")},  # decompression alone
}


@dataclass(frozen=True)
class Case:
    packets: int
    make: Callable[[Path], object]
    others: tuple[str, ...] = ()  # programs besides `flows` and `scan`

    def made(self, path: Path) -> Path:
        if not path.exists():
            self.make(unfinished := path.with_suffix(".part"))
            unfinished.rename(path)
            os.sync()
        return path


def cases(make_load: Path, folder: Path) -> dict[str, Case]:
    def load(shape: str, packets: int, *others: str, seed: int = 0) -> Case:
        command = [sys.executable, make_load, shape, str(packets), f"--seed={seed}"]
        return Case(packets, lambda path: subprocess.run([*command, path], check=True), others)

    def edit(path: Path, *options: str) -> None:
        subprocess.run(["editcap", *options, mixed.made(folder / "mixed"), path], check=True)

    def split(parts: Path) -> None:
        parts.mkdir()
        edit(parts / "part.pcap", "-F", "pcap", "-c", str(MIXED // 1000))

    def compressed(tool: str, *options: str) -> Case:
        def make(path: Path) -> None:
            with path.open("wb") as file, mixed.made(folder / "mixed").open("rb") as source:
                subprocess.run([tool, *options], stdin=source, stdout=file, check=True)

        return Case(MIXED, make, (tool,))

    variants = ("flows-csv", "flows-python", "scan-report", "scan-pipe", "scan-python")
    mixed = load("mixed", MIXED, *variants, "nfpcapd", "suricata", "nfstream")
    return {
        "mixed": mixed,
        "flood": load("flood", MIXED // 2, *variants, "nfpcapd"),
        "small": load("mixed", 1000, *variants),
        "other-seed": load("mixed", MIXED, seed=1),
        "pcapng": Case(MIXED, lambda path: edit(path, "-F", "pcapng")),
        "1000-files": Case(MIXED, split),
        "gzip": compressed("gzip", "-1"),
        "xz": compressed("xz", "-0", "-T1"),
        "zstd": compressed("zstd"),
        **{name: Case(shape.packets, shape.write) for name, shape in SHAPES.items()},
    }


def measure(program: str, capture: Path) -> tuple[float, float, float]:
    """Give one run's wall seconds, processor seconds and peak resident megabytes."""
    command = [str(capture) if word == "{}" else word for word in PROGRAMS[program]]
    # Before every run, since a virtual machine's host takes back cached pages that lie idle.
    files = sorted(capture.iterdir()) if capture.is_dir() else [capture]
    subprocess.run(["cat", *files], stdout=subprocess.DEVNULL, check=True)
    with tempfile.TemporaryDirectory() as folder:
        timed = ["time", "-f", "%e %U %S %M", *command]
        done = subprocess.run(timed, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{program} failed:\n{done.stderr}")
    wall, user, system, kilobytes = map(float, done.stderr.splitlines()[-1].split())
    return wall, user + system, kilobytes / 1000


def installed(program: str) -> bool:
    return bool(find_spec(program) if program == "nfstream" else shutil.which(PROGRAMS[program][0]))


def run(capture: Path, case: Case, wanted: list[str], runs: int) -> None:
    name = case.made(capture).name
    if not runs:
        return
    programs = [program for program in ("flows", "scan", *case.others) if program in wanted]
    turns = [[measure(program, capture) for program in programs] for _ in range(runs)]
    for program, results in zip(programs, zip(*turns, strict=True), strict=True):
        wall, processor, memory = min(results)
        figures = f"{wall:.2f} | {processor:.2f} | {case.packets / wall / 1e6:.2f} | {memory:.0f}"
        print(f"| {name} | {program} | {figures} | {os.getloadavg()[0]:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("make_load", type=Path, help="the script that writes the load captures")
    parser.add_argument("cases", nargs="*", help="default: all of them")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the inputs")
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    parser.add_argument("--runs", type=int, default=3, help="0 only makes the inputs")
    options = parser.parse_args()
    if missing := [program for program in options.programs if not installed(program)]:
        print(f"Not installed: {', '.join(missing)}", file=sys.stderr)
    wanted = [program for program in options.programs if program not in missing]
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        known = cases(options.make_load, folder)
        if set(options.cases) - set(known):
            parser.error(f"the cases are {', '.join(known)}")
        print("| Input | Program | Wall s | CPU s | Million packets/s | Peak MB | Load |")
        print("|---|---|--:|--:|--:|--:|--:|")
        for name in options.cases or known:
            run(folder / name, known[name], wanted, options.runs)


if __name__ == "__main__":
    main()
