"""The corpus of real captures: a folder with a MANIFEST.tsv that labels each file."""

import csv
import re
from dataclasses import dataclass
from ipaddress import ip_network
from itertools import zip_longest
from pathlib import Path

import numpy as np

from vedette.capture import Captures
from vedette.errors import VedetteError
from vedette.records.addresses import Network
from vedette.records.labels import Label, truth_of
from vedette.records.packets import TCP, UDP
from vedette.records.recordings import Recording, join_packets
from vedette.records.taxonomy import REFLECTOR_PORTS, Family

_COLUMNS = (
    *("file", "family", "also_right", "grade", "subtype", "source"),
    *("victim", "attackers", "repo", "licence", "note"),
)
_GRADES = ("clear", "hard")
_FEWEST_SOURCES = 3
# The first of these words that is in the manifest's name for a subtype gives ours.
_SUBTYPE_WORDS = {
    Family.NETWORK_DDOS: {kind: f"{kind}-flood" for kind in ("syn", "ack", "udp", "icmp")},
    Family.REFLECTION_DDOS: {**{name: name for name in REFLECTOR_PORTS}, "": "other"},
    Family.APPLICATION_DDOS: {"flood": "request-flood"},
    Family.LOW_RATE_DOS: {"headers": "slow-headers", "slowloris": "slow-headers"},
    Family.BOTNET: {"inbound": "", "scan": "spreading", "beacon": "beacon-new-connections"},
    Family.SCAN: {"portscan": "port-scan", "sweep": "host-sweep"},
    Family.BRUTE_FORCE: {"spray": "spraying", "": "guessing"},
}
_PROTOCOLS = {"syn-flood": TCP, "udp-flood": UDP, **dict.fromkeys(REFLECTOR_PORTS, UDP)}


@dataclass(frozen=True)
class Capture:
    name: str
    source: str  # captures from one source share a network, so they are held out together
    origin: str
    licence: str
    grade: str  # "clear", "hard" or "benign"
    families: tuple[Family, ...]  # each is a right answer; none if benign
    subtype: str  # empty for behaviour that no subtype covers, which is not trained on
    label: Label | None
    recording: Recording

    @property
    def teaches(self) -> bool:
        """Any capture may be scored, but one for academic use only must not shape what ships."""
        return "academic" not in self.licence and bool(self.subtype or not self.families)


def read_corpus(folder: Path) -> list[Capture]:
    manifest = folder / "MANIFEST.tsv"
    if not manifest.is_file():
        raise VedetteError(f"{folder} is not a corpus of captures: it has no {manifest.name}")
    return [_capture(folder, row) for row in _rows(manifest)]


def _rows(manifest: Path) -> list[dict[str, str]]:
    try:
        with manifest.open(encoding="utf-8-sig", newline="") as file:
            lines = [[cell.strip() for cell in line] for line in csv.reader(file, "excel-tab")]
    except (UnicodeDecodeError, csv.Error) as error:
        raise VedetteError(f"{manifest} is not tab-separated UTF-8 text: {error}") from error
    header, *below = [line for line in lines if any(line)] or [[]]
    names = [name.lower() for name in header]
    if wrong := [name for name in _COLUMNS if names.count(name) != 1]:
        raise VedetteError(f"{manifest} needs a tab-separated header with one column {wrong[0]!r}")
    rows = [dict(zip_longest(names, line, fillvalue="")) for line in below if line != header]
    for row in rows:
        row |= {name: row[name].lower() for name in ("family", "also_right", "grade", "subtype")}
        if not (row["source"] and (row["family"] == "benign" or row["grade"] in _GRADES)):
            raise VedetteError(
                f"{manifest}: {row['file']!r} needs a source, and if it is an attack a grade of "
                f"{' or '.join(_GRADES)}"
            )
    if len({row["source"] for row in rows}) < _FEWEST_SOURCES:
        raise VedetteError(f"{manifest} needs {_FEWEST_SOURCES} sources or more, to hold some out")
    return rows


def _capture(folder: Path, row: dict[str, str]) -> Capture:
    packets = join_packets(Captures(folder / row["file"]))
    about = (row["file"], row["source"], row["repo"], row["licence"])
    if row["family"] == "benign":
        return Capture(*about, "benign", (), "", None, Recording.benign(packets))
    names = [row["family"], *filter(None, [row["also_right"]])]
    if strange := {*names} - {*_SUBTYPE_WORDS}:
        raise VedetteError(f"{row['file']} is labelled {min(strange)!r}, which is no family")
    families = tuple(map(Family, names))
    words = _SUBTYPE_WORDS[families[0]]
    subtype = next((words[word] for word in words if word in row["subtype"]), "")
    if subtype == "beacon-new-connections" and row["note"].startswith("one "):
        subtype = "beacon-one-connection"
    label = Label(subtype or families[0], _networks(row["attackers"]), _networks(row["victim"]))
    truth = truth_of(packets, [label])
    if not label.attackers and subtype in _PROTOCOLS:  # the victim's other traffic is not hostile
        truth = np.where(packets["protocol"] == _PROTOCOLS[subtype], truth, 0).astype(np.int8)
    return Capture(*about, row["grade"], families, subtype, label, Recording(packets, truth))


def _networks(text: str) -> tuple[Network, ...]:
    found = re.findall(r"\d+\.\d+\.\d+\.\d+(?:/\d+)?", text)
    try:
        return tuple(ip_network(network, strict=False) for network in found)
    except ValueError as error:
        raise VedetteError(f"in the corpus's manifest, {error}") from error
