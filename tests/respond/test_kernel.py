"""The real firewall and the real host, from inside the lab's gateway."""

import sys

from tests.lab import ATTACKER, ATTACKER6, CLIENT, SERVER, SERVER6, result, wait_for

PRELUDE = """
from ipaddress import ip_network
from vedette.records.responses import Block, Measure, Rule
from vedette.respond.host import Inspector
from vedette.respond.nftables import Nftables
firewall = Nftables("vedette")
def blocks(*rules, seconds=600):
    return [Block(f"{n:04x}", "", rule, 0, seconds * 10**9, 1) for n, rule in enumerate(rules)]
"""


def on_gateway(lab, code):
    return lab.run("gateway", sys.executable, "-c", PRELUDE + code).stdout.strip()


def test_a_block_expires_by_itself_spares_the_allow_list_and_leaves_other_tables(lab):
    lab.run("gateway", "nft", "add", "table", "inet", "theirs")
    pairs = [(SERVER, ATTACKER), (SERVER6, ATTACKER6), (SERVER, CLIENT)]
    made = f"*[Rule(Measure.BLOCK, *pair) for pair in {pairs}]"
    on_gateway(lab, f"firewall.replace(blocks({made}), [ip_network('{CLIENT}')], 0, 0)")
    assert [lab.reaches(source, target) for target, source in pairs] == [False, False, True]
    on_gateway(lab, f"firewall.replace(blocks({made}, seconds=0), [], 0, 0)")
    wait_for(lambda: all(lab.reaches(source, target) for target, source in pairs))
    on_gateway(lab, "firewall.remove_table()")
    assert lab.run("gateway", "nft", "list", "tables").stdout == "table inet theirs\n"


def test_a_block_holds_on_either_side_of_destination_nat(lab):
    public = "192.0.2.99"
    chain = f"type nat hook prerouting priority dstnat; ip daddr {public} dnat to {SERVER};"
    lab.run("gateway", "nft", "-f", "-", input=f"table ip nat {{ chain c {{ {chain} }}; }}")
    for seen_as in (public, SERVER):
        rule = f"Rule(Measure.BLOCK, '{seen_as}', '{ATTACKER}')"
        on_gateway(lab, f"firewall.replace(blocks({rule}), [], 0, 0)")
        assert lab.reaches(CLIENT, public) and not lab.reaches(ATTACKER, public)


def test_a_rate_limit_drops_only_the_excess_of_its_own_kind(lab):
    limits = [
        ("limit-udp", 9000),
        ("limit-syn", 81),
        ("limit-reflection", 123),
        ("limit-ping", None),
    ]
    rules = f"[Rule(Measure(m), t, port=p) for t in {SERVER, SERVER6} for m, p in {limits}]"
    on_gateway(lab, f"firewall.replace(blocks(*{rules}), [], 100, 0)")
    sent = result(lab.traffic("datagrams", source=ATTACKER, target=SERVER, count=2000, rate=20_000))
    assert result(lab.traffic("fetch", source=CLIENT, target=SERVER, count=50, rate=1000))["served"]
    drops = on_gateway(lab, "print(*(n for _, (n, _) in sorted(firewall.read().drops.items())))")
    udp, *others = map(int, drops.split())
    assert 10 <= 2000 - udp <= 20 + 100 * sent["seconds"] and others == [0] * 7


def test_the_hosts_own_lifelines_are_found(lab, tmp_path, monkeypatch):
    lab.ip("gateway", f"route add 203.0.113.0/24 via {CLIENT}")
    (tmp_path / "resolv.conf").write_text("# by hand\nnameserver\t2001:DB8:2::0053\n")
    monkeypatch.setenv("SSH_CONNECTION", f"::ffff:{ATTACKER} 50000 192.0.2.1 22")
    found = on_gateway(
        lab,
        "import pathlib, vedette.respond.host as host\n"
        f"host._RESOLVER_FILES = [pathlib.Path({str(tmp_path / 'resolv.conf')!r})]\n"
        "for pair in Inspector(['wan'], strict=True)().protected.items(): print(*pair)",
    )
    assert set(found.splitlines()) >= {
        f"{CLIENT} a gateway",
        f"{ATTACKER} an operator's SSH peer",
        "2001:db8:2::53 a resolver",
        "2001:db8:1::1 this host's own address",
    }
