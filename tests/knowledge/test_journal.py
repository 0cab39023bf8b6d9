import random
from contextlib import closing

from tests.incidents import T0, event, incident
from vedette.knowledge import journal
from vedette.knowledge.journal import Changes, Journal, read_journal
from vedette.records.incidents import Phase

ENTRIES = [Changes((event(incident(start=T0 + number)),)) for number in range(3)]


def test_entries_stay_on_disk_until_all_are_confirmed(state):
    with closing(Journal(state)) as first:
        for entry in ENTRIES:
            first.append(entry)
        first.confirm(1)
    with closing(Journal(state)) as second:
        assert (second.peek(), second.inherited) == (ENTRIES, 3)
        second.confirm(3)
    assert read_journal(state) == []


def test_an_entry_torn_anywhere_costs_no_other(state, monkeypatch):
    monkeypatch.setattr(journal, "JOURNAL_BYTES", 1 << 14)
    with closing(Journal(state)) as writer:
        writer.append(ENTRIES[0])
        whole = len(state.journal.read_bytes().rstrip(b"\0"))
        writer.append(ENTRIES[1])
    written, dice = state.journal.read_bytes().rstrip(b"\0"), random.Random(0)
    for end in dice.sample(range(whole + 1, len(written) - 1), 100):
        state.journal.write_bytes(written[:end] + dice.randbytes(dice.randrange(3)))
        with closing(Journal(state)) as writer:
            writer.append(ENTRIES[2])
        assert read_journal(state) == [ENTRIES[0], ENTRIES[2]]


def test_in_a_long_outage_updates_give_way_first_and_losses_are_counted(state, monkeypatch):
    monkeypatch.setattr(journal, "MAX_PENDING_BYTES", 100_000)
    with closing(Journal(state)) as writer:
        for _ in range(1000):
            writer.append(Changes((event(incident(), Phase.UPDATE),)))
        updates = writer.entries
        assert updates < 20 and not writer.lost
        for _ in range(200):
            writer.append(ENTRIES[0])
        assert writer.lost == 200 - (writer.entries - updates) > 0


def test_the_cap_holds_across_restarts(state, monkeypatch):
    monkeypatch.setattr(journal, "MAX_PENDING_BYTES", 20_000)
    for _ in range(3):
        with closing(Journal(state)) as writer:
            for _ in range(50):
                writer.append(ENTRIES[0])
    assert len(state.journal.read_bytes().rstrip(b"\0")) < 22_000


def test_news_is_synced_before_it_can_be_announced(state, monkeypatch):
    synced = []
    monkeypatch.setattr(journal.os, "fsync", lambda _: synced.append(read_journal(state)))
    with closing(Journal(state)) as writer:
        writer.append(ENTRIES[0])
        writer.append(Changes((event(incident(), Phase.UPDATE),)))
    assert synced == [[ENTRIES[0]]]
