"""Reports reach the knowledge base in any order, and any number of times."""

from dataclasses import replace
from itertools import permutations

from tests.incidents import T0
from vedette.fleet.centre.recording import NETWORK_MEMO, record_reports
from vedette.fleet.reports import Report
from vedette.knowledge.journal import Changes
from vedette.knowledge.memos import find_memo
from vedette.knowledge.responses import find_blocks
from vedette.knowledge.schema import Origin
from vedette.knowledge.versions import Version, active_version
from vedette.records.responses import Action, Block, Measure, Response, Rule

RULE = Rule(Measure.BLOCK, "192.0.2.10", "198.51.100.7")


def in_every_order(database, reports, look):
    """What `look` finds after each order of delivery, in one batch and in several."""
    found = []
    with database.transaction(write=True) as connection:
        for order in permutations(reports):
            for batches in ([order], [[report] for report in order]):
                origin = Origin("site", f"s{len(found)}")
                for batch in batches:
                    record_reports(connection, [(origin, report) for report in batch], T0 + 99)
                found.append(look(connection, origin))
    return found


def test_a_late_report_does_not_flip_a_block(database):
    def change(step, note):
        block = Block("b1", "a1", RULE, T0, T0 + 600, 1, not note, note)
        action = Action.DECIDE if note else Action.ENFORCE
        detail = f"{RULE} for 600 s" + f", not enforced: {note}" * bool(note)
        response = Response(f"{step}", T0 + step, action, "a1", "b1", detail)
        return Report(1, Changes(blocks=(block,), responses=(response,)))

    def state(connection, origin):
        ((_, block),) = find_blocks(connection, origin)
        return block.enforced, block.note

    held, lost = change(1, ""), change(2, "nft is gone")
    counts = Report(1, Changes(blocks=held.changes.blocks))
    assert set(in_every_order(database, [held, counts, lost], state)) == {(False, "nft is gone")}


def test_a_late_report_brings_back_no_old_network_or_model(database):
    version = Version(1, 0, "", "learned", "", "ana", {}, True, T0)
    old = Report(1, network="{}", versions=(version,), time=T0)
    new = Report(1, network="{ }", versions=(replace(version, active=False),), time=T0 + 1)

    def state(connection, origin):
        return find_memo(connection, origin, NETWORK_MEMO), active_version(connection, origin)

    assert in_every_order(database, [old, new], state) == [(b"{ }", None)] * 4
