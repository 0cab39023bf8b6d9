"""`vedette watch` on a gateway between real hosts, with the real ring and the real firewall."""

import json
import signal

from tests.lab import (
    ATTACKER,
    ATTACKER6,
    CLIENT,
    CLIENT6,
    HOME,
    OTHER_SERVER,
    SERVER,
    SERVER6,
    result,
    wait_for,
)


def flood(lab, source, target):
    """Requests as fast as a small flood, until the first that fails."""
    return lab.traffic(
        "fetch", source=source, target=target, count=5000, rate=500, seconds=15, give_up=True
    )


def metadata(alert, key):
    return alert["alert"]["metadata"].get(key, [None])[0]


def test_a_flood_is_blocked_through_a_crash_until_it_is_lifted(lab, tmp_path):
    watch = lab.watch(tmp_path, "--enforce")
    # A flood stops at its first failure, and a new IPv6 link takes a moment to carry traffic.
    wait_for(lambda: lab.reaches(ATTACKER6, SERVER6))
    for attack in [flood(lab, ATTACKER, SERVER), flood(lab, ATTACKER6, SERVER6)]:
        assert result(attack)["failed"]
    assert lab.reaches(CLIENT, SERVER) and lab.reaches(CLIENT6, SERVER6)
    assert lab.reaches(ATTACKER, OTHER_SERVER)

    def announced():  # a block takes effect before its alert has been written
        return {a["src_ip"]: a for a in watch.alerts() if a["alert"]["action"] == "blocked"}

    def ended():
        return {a["src_ip"] for a in watch.alerts() if metadata(a, "phase") == "end"}

    wait_for(lambda: announced().keys() == {ATTACKER, ATTACKER6})
    assert metadata(announced()[ATTACKER], "direction") == "inbound"
    wait_for(lambda: all(block["dropped_packets"] for block in watch.ask("blocks")))

    watch.process.kill()
    watch.process.wait()
    assert not watch.ask("status")["running"]
    lab.run("gateway", "nft", "flush", "ruleset")
    assert [block["state"] for block in watch.ask("blocks")] == ["decided"] * 2
    watch = lab.watch(tmp_path, "--enforce")
    wait_for(lambda: not lab.reaches(ATTACKER, SERVER))
    wait_for(lambda: ended() == {ATTACKER, ATTACKER6})

    watch.config.write_text(f'{HOME}[response]\nallow = ["{ATTACKER6}"]\n')
    watch.process.send_signal(signal.SIGHUP)
    wait_for(lambda: lab.reaches(ATTACKER6, SERVER6))
    watch.stop()
    assert not lab.reaches(ATTACKER, SERVER)
    lab.vedette("unblock", ATTACKER, "--state", watch.state)
    assert lab.reaches(ATTACKER, SERVER)


def test_a_block_in_another_table_is_seen_and_lifted_without_the_settings(lab, tmp_path):
    watch = lab.watch(tmp_path, "--enforce", config=f'{HOME}[response]\ntable = "vedette_b"')
    assert result(flood(lab, ATTACKER, SERVER))["failed"]
    watch.stop()
    assert [block["state"] for block in watch.ask("blocks")] == ["enforced"]
    lab.vedette("unblock", "--all", "--state", watch.state)
    assert lab.reaches(ATTACKER, SERVER)


def test_live_traffic_and_its_capture_give_the_same_incidents(lab, tmp_path, vedette):
    watch, capture = lab.watch(tmp_path), tmp_path / "same.pcap"
    tcpdump = lab.tcpdump(capture)
    senders = [
        lab.traffic("fetch", source=ATTACKER6, target=SERVER6, count=1200, rate=400),
        lab.traffic("knock", source=ATTACKER, target=OTHER_SERVER, ports=1000),
        lab.traffic("transfer", source=CLIENT, target=SERVER, megabytes=50),
        lab.traffic("fetch", source=CLIENT, target=SERVER, count=3, rate=1),
    ]
    assert all(map(result, senders))
    assert lab.reaches(ATTACKER6, SERVER6)
    watch.stop()
    tcpdump.terminate()
    assert "\n0 packets dropped by kernel" in tcpdump.communicate()[1]

    # The kernel stamps a local sender's TCP anew for each capture, under a microsecond apart.
    keys = ("subtype", "detected", "attacker_count", "targets", "connections", "packets", "bytes")
    live = sorted([incident[key] for key in keys] for incident in watch.ask("incidents"))
    vedette("scan", capture, "--state", tmp_path / "scanned", check=True)
    scanned = json.loads(vedette("incidents", "--state", tmp_path / "scanned", "--json").stdout)
    assert live == sorted([incident[key] for key in keys] for incident in scanned)
    assert {incident["attackers"][0]["address"] for incident in scanned} == {ATTACKER, ATTACKER6}
    assert {block["state"] for block in watch.ask("blocks")} == {"decided"}
    assert lab.run("gateway", "nft", "list", "ruleset").stdout == ""


def test_a_blind_sensor_says_so_and_recovers(lab, tmp_path):
    def faults():
        return {(fault.kind, fault.subject) for fault in watch.status().faults}

    # Forwarded packets cross both interfaces, so each is seen twice.
    watch = lab.watch(
        tmp_path, config="sensor.silence_seconds = 1", interfaces=("wan", "lan", "lo")
    )
    result(lab.traffic("fetch", source=CLIENT, target=SERVER, count=20, rate=50))
    wait_for(lambda: faults() >= {("duplicated", ""), ("silent", "lo")})
    lab.ip("gateway", "link set lan down", "link delete wan")
    wait_for(lambda: faults() >= {("down", "lan"), ("down", "wan")})
    shown = lab.vedette("status", "--check", "--state", watch.state, check=False)
    assert shown.returncode == 1 and "wan is gone" in shown.stdout and "lan is down" in shown.stdout

    lab.ip("gateway", "link set lan up")
    lab.plug_in_outside()
    wait_for(lambda: not any(kind == "down" for kind, _ in faults()))
    before = [link.packets for link in watch.status().links]
    result(lab.traffic("fetch", source=CLIENT, target=SERVER, count=5, rate=50))
    watch.stop()
    wan, lan, _ = watch.status().links
    assert wan.packets >= before[0] + 40 and lan.packets >= before[1] + 40


def test_what_cannot_work_is_refused_with_its_cause(lab, tmp_path):
    def refusal(*arguments, without=None, config=HOME):
        (tmp_path / "c.toml").write_text(config)
        limit = ("setpriv", f"--bounding-set=-{without}") if without else ()
        words = (
            "watch",
            *arguments,
            "--state",
            tmp_path / "state",
            "--config",
            tmp_path / "c.toml",
        )
        done = lab.vedette(*words, through=limit, check=False)
        assert done.returncode == 1
        return done.stderr

    lab.ip("gateway", "link add mirror type veth peer span", "link set mirror up")
    assert "no interface 'wna'; this host has lo," in refusal("wna")
    assert "CAP_NET_RAW" in refusal("wan", without="net_raw")
    assert "CAP_NET_ADMIN" in refusal("wan", "--enforce", without="net_admin")
    assert "home_networks" in refusal("wan", "--enforce", config="")
    assert "not on its traffic's path" in refusal("mirror", "--enforce")
    assert not (tmp_path / "state").exists()
