"""A case: everything that has been seen of one attack."""

import hashlib
import math
from collections import Counter, defaultdict

import numpy as np

from vedette.detect.sightings import Address, Sighting
from vedette.detect.volume import Volume
from vedette.features.behaviour import tables as t
from vedette.features.behaviour.catalogue import COLUMNS
from vedette.records.packets import SECOND, Row
from vedette.records.taxonomy import DENIAL, SUBTYPES, Family

_MOST_HOSTS, _MOST_DETAILS = 4096, 256
_GAP, _INTERVAL = COLUMNS.index("gap"), COLUMNS.index("burst_interval")


class Case:
    def __init__(self, first: Sighting) -> None:
        identity = repr((first.time, first.start, first.family.value, tuple(first.pattern)))
        self.id = hashlib.blake2b(identity.encode(), digest_size=6).hexdigest()
        self.detected = self.deadline = first.time
        self.numbers = (first.number, first.number)
        self.volume = Volume(first)
        self.sources: Counter[Address] = Counter()  # each one's packets, as far as they were seen
        self.targets: Counter[Address] = Counter()
        self._proofs: dict[Family, dict[Address, set[Address]]] = {}
        self.proven_at: dict[Address, int] = {}
        self.ports: dict[int, Counter[int | None]] = defaultdict(Counter)  # by protocol
        self.answered: dict[tuple[Address, int, int], None] = {}  # host, protocol and port
        self.successes: dict[tuple[int, int], Row] = {}
        self._votes: dict[str, float] = {}
        self._strongest: dict[str, tuple[float, Sighting]] = {}

    @property
    def lead(self) -> Sighting:
        """The strongest sighting of the likeliest subtype of the likeliest family."""
        families: Counter[Family] = Counter()
        for subtype, votes in self._votes.items():
            families[SUBTYPES[subtype].family] += votes  # type: ignore[assignment]
        family = max(families, key=lambda one: (one is not Family.UNKNOWN, families[one]))
        rivals = [subtype for subtype in self._votes if SUBTYPES[subtype].family is family]
        return self._strongest[max(rivals, key=self._votes.__getitem__)][1]

    @property
    def proofs(self) -> dict[Address, set[Address]]:
        """Sources, and whom they shook hands with. A case that is renamed inherits no proof."""
        return self._proofs.get(self.lead.family, {})

    def add(self, sighting: Sighting) -> None:
        window, subtype = sighting.window, sighting.subtype
        evidence = window.connections + window.bursts
        weight = sighting.confidence * math.log(1 + evidence)
        self._votes[subtype] = self._votes.get(subtype, 0) + weight
        if weight >= self._strongest.get(subtype, (0,))[0]:
            self._strongest[subtype] = (weight, sighting.detached())
        self.numbers = (self.numbers[0], max(self.numbers[1], sighting.number))
        self.volume.add(sighting)
        ports = self.ports[sighting.pattern.protocol]
        if len(ports) < _MOST_DETAILS:
            ports[sighting.pattern.port] += 1
        _note_hosts(self.sources, sighting, sighting.pattern.source, ("src_hi", "src_lo"))
        _note_hosts(self.targets, sighting, sighting.pattern.target, ("dst_hi", "dst_lo"))
        self._note_proof(sighting)
        if sighting.family in (Family.SCAN, Family.BOTNET) and sighting.kind != t.CONVERSATION:
            self._note_answers(sighting)
        elif sighting.family is Family.BRUTE_FORCE and sighting.kind in t.KEYED_BY_SOURCE:
            self._note_successes(sighting)
        self.deadline = max(self.deadline, sighting.time + self._patience(sighting))

    def _patience(self, sighting: Sighting) -> int:
        """How long a silence ends the case. Slow attacks rest for hours between steps."""
        if sighting.family in DENIAL:
            return 90 * SECOND
        pace = max(sighting.features[_GAP], sighting.features[_INTERVAL])
        lasted = (self.volume.end - self.volume.start) / SECOND
        return int(min(max(900, 30 * pace, 2 * lasted), 86_400)) * SECOND

    def _note_proof(self, sighting: Sighting) -> None:
        """The flagged connections must be the proven ones.

        Forged packets beside a host's honest connections must not borrow their proof, so nearly
        all of the sample has to hold it, and one connection is enough only for a beacon.
        """
        sample, source = sighting.sample, sighting.pattern.source
        if source is None or source not in self.sources or sighting.kind not in t.KEYED_BY_SOURCE:
            return
        least = max(2 / 3 * len(sample), 0.85 * sighting.continued)
        if sighting.subtype != "beacon-one-connection":
            least = max(least, 5)
        if sighting.proven >= least:
            against = self._proofs.setdefault(sighting.family, {}).setdefault(source, set())
            proofs = sample[sample["state"] & t.PROVEN > 0]
            self.proven_at[source] = int(proofs["start"].max(initial=self.proven_at.get(source, 0)))
            if len(against) < _MOST_DETAILS:
                against.update(proofs[["dst_hi", "dst_lo"]].tolist())

    def _note_answers(self, sighting: Sighting) -> None:
        rows = sighting.standouts
        # A source's window also holds whatever else the host does, which gets real replies.
        probed = (rows["state"] & t.ANSWERED > 0) & (
            (sighting.kind != t.SOURCE) | (rows["payload"][:, t.CLIENT] == 0)
        )
        for hi, lo, *service in rows[probed][["dst_hi", "dst_lo", "protocol", "dst_port"]].tolist():
            if len(self.answered) < _MOST_DETAILS:
                self.answered[(hi, lo), service[0], service[1]] = None

    def _note_successes(self, sighting: Sighting) -> None:
        """Failed guesses are all alike. One that got in goes on, and the server says more."""
        guesses = sighting.sample[sighting.sample["payload"][:, t.SERVER] > 0]
        if not len(guesses):
            return
        usual = np.quantile(
            [guesses["payload"].sum(axis=1), guesses["last"] - guesses["start"], guesses["turns"]],
            0.75,
            axis=1,
            method="lower",
        )
        for rows in (sighting.sample, sighting.standouts):
            size, lasted = rows["payload"].sum(axis=1), rows["last"] - rows["start"]
            large = size > 2 * usual[0] + 2000
            long = (lasted > 5 * usual[1] + 20 * SECOND) & (rows["turns"] > usual[2] + 2)
            during = rows["start"] >= self.volume.start
            for row in rows[(large | long) & during][:_MOST_DETAILS]:
                key = (int(row["start"]), int(row["src_port"]))
                if key in self.successes or len(self.successes) < _MOST_DETAILS:
                    self.successes[key] = row


def _note_hosts(
    hosts: Counter[Address], sighting: Sighting, host: Address | None, halves: tuple[str, str]
) -> None:
    """Count one end of a sighting: its one `host`, or else those in its sample."""
    sample, most = sighting.sample, _MOST_HOSTS * (2 if host else 1)
    if host:
        seen = {host: sighting.window.packets}
    else:
        ends = list(zip(sample[halves[0]].tolist(), sample[halves[1]].tolist(), strict=True))
        if len(hosts) >= most and hosts.keys().isdisjoint(ends):
            return
        # The sample of an attacked server holds its honest clients too: leave out the unlike.
        usual, seen = t.CONTINUED * (2 * sighting.continued > len(sample)), {}
        counts = sample["packets"][:, t.CLIENT].tolist()
        for one, state, sent in zip(ends, sample["state"].tolist(), counts, strict=True):
            if state & t.CONTINUED == usual:
                seen[one] = seen.get(one, 0) + sent
    for one in seen if len(hosts) < most else seen.keys() & hosts.keys():
        if (seen[one] > hosts[one]) if one in hosts else (len(hosts) < most):
            hosts[one] = seen[one]
