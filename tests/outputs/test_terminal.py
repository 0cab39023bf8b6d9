import pytest
from rich.console import Console

from tests.incidents import incident
from vedette.outputs.terminal import incident_view
from vedette.records.incidents import Attacker, Standing


@pytest.mark.parametrize(
    ("standings", "told"),
    [
        (["proven"], "10.0.0.0 (proven); 499 more are not listed"),
        (["proven", "unverified"], "10.0.0.0 (proven); 10.0.0.1 and 498 more (unverified"),
        (["unverified", "reflector"], "10.0.0.0 (unverified, may be forged); 10.0.0.1 and 498"),
    ],
)
def test_sources_beyond_the_list_are_counted_once_and_never_called_proven(standings, told):
    listed = tuple(Attacker(f"10.0.0.{n}", Standing(name)) for n, name in enumerate(standings))
    console = Console(width=200)
    with console.capture() as shown:
        console.print(incident_view(incident(attackers=listed, attacker_count=500)))
    assert told in shown.get()
