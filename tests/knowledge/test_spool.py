from tests.incidents import T0, event, incident
from vedette.knowledge.incidents import record_events
from vedette.knowledge.schema import Origin
from vedette.knowledge.spool import Spool
from vedette.records.incidents import Phase

HERE = Origin("site", "a")


def test_every_ending_gets_through_a_full_spool_even_across_restarts(database):
    made, delivered = [incident(start=T0 + number) for number in range(60)], set()

    def report(spool, ended, now):
        spool.add(connection, ended.id.encode().ljust(1000), now, routine=False)

    with database.transaction(write=True) as connection:
        spool = Spool(HERE, 10_000)
        for now, one in enumerate(made):
            record_events(connection, HERE, [event(one, Phase.END)], {}, now)
            report(spool, one, now)
        assert spool.lost > 40 and not spool.lost_endings(connection, T0)

        while waiting := spool.oldest(connection, 100):
            delivered.update(message.decode().strip() for message in waiting.values())
            spool.remove(connection, waiting)
            spool = Spool(HERE, 10_000)
            for stored in spool.lost_endings(connection, T0):
                report(spool, stored.incident, T0)
            assert not spool.lost
    assert delivered == {one.id for one in made}
