"""Three hosts in network namespaces of their own, with no route to anywhere else.

outside (an attacker's address and a client's) -- wan [gateway] lan -- server
"""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

ATTACKER, CLIENT, GATEWAY, SERVER = "198.51.100.66", "198.51.100.20", "198.51.100.1", "192.0.2.10"
ATTACKER6, CLIENT6, SERVER6 = "2001:db8:1::66", "2001:db8:1::20", "2001:db8:2::10"
OTHER_SERVER = "192.0.2.11"
HOME = '[network]\nhome_networks = ["192.0.2.0/24", "2001:db8:2::/64"]\n'
AS_IN_THE_UNIT = ("setpriv", "--no-new-privs", "--bounding-set=-all,+net_raw,+net_admin")
TRAFFIC = Path(__file__).with_name("traffic.py")


def obstacle():
    """Why a lab cannot be made here, if it cannot."""
    if os.geteuid() or not all(map(shutil.which, ("ip", "nft", "ethtool", "tcpdump"))):
        return "needs root, iproute2, nftables, ethtool and tcpdump"
    return None


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


class Lab:
    def __init__(self):
        self._prefix = f"vedette-{secrets.token_hex(3)}"
        self._hosts, self._processes = [], []

    def build(self):
        for host in ("outside", "gateway", "server"):
            subprocess.run(["ip", "netns", "add", self.namespace(host)], check=True)
            self._hosts.append(host)
            self.ip(host, "link set lo up")
        settings = ("ipv4/ip_forward", "ipv6/conf/all/forwarding")
        self.run("gateway", "tee", *(f"/proc/sys/net/{name}" for name in settings), input="1")
        self.plug_in_outside()
        self._plug("lan", "server", 2, "192.0.2.1", [SERVER, OTHER_SERVER], [SERVER6])
        self.ip("server", "route add 198.51.100.0/24 via 192.0.2.1")
        self.ip("server", "route add 2001:db8:1::/64 via 2001:db8:2::1")

    def plug_in_outside(self):
        self._plug("wan", "outside", 1, GATEWAY, [CLIENT, ATTACKER], [CLIENT6, ATTACKER6])
        self.ip("outside", f"route add 192.0.2.0/24 via {GATEWAY}")
        self.ip("outside", "route add 2001:db8:2::/64 via 2001:db8:1::1")

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()
        for host in self._hosts:
            subprocess.run(["ip", "netns", "delete", self.namespace(host)], check=True)

    def namespace(self, host):
        return f"{self._prefix}-{host}"

    def command(self, host, *words):
        return ["ip", "netns", "exec", self.namespace(host), *map(str, words)]

    def run(self, host, *words, **options):
        options = {"capture_output": True, "text": True, "check": True, "timeout": 60, **options}
        return subprocess.run(self.command(host, *words), **options)

    def start(self, host, *words, **options):
        self._processes.append(subprocess.Popen(self.command(host, *words), text=True, **options))
        return self._processes[-1]

    def ip(self, host, *lines):
        command = ["ip", "-n", self.namespace(host), "-batch", "-"]
        subprocess.run(command, input="\n".join(lines), text=True, check=True)

    def traffic(self, kind, host="outside", **arguments):
        """Start one of the functions of `traffic.py`. `result` waits for what it gives."""
        words = (sys.executable, "-S", TRAFFIC, kind, json.dumps(arguments))
        return self.start(host, *words, stdout=subprocess.PIPE)

    def serve(self):
        server = self.traffic("serve", "server")
        assert server.stdout.readline() == "ready\n"

    def reaches(self, source, target):
        return result(self.traffic("fetch", source=source, target=target, count=1))["served"] == 1

    def tcpdump(self, path):
        options = ("-i", "wan", "-Z", "root", "-B", 65536, "-s", 200, "--nano", "--immediate-mode")
        process = self.start("gateway", "tcpdump", *options, "-w", path, stderr=subprocess.PIPE)
        assert "listening" in process.stderr.readline()
        return process

    def vedette(self, *arguments, through=(), **options):
        return self.run("gateway", *through, sys.executable, "-m", "vedette", *arguments, **options)

    def watch(self, folder, *arguments, config=HOME, interfaces=("wan",)):
        return Watch(self, folder, [*interfaces, *arguments], config)

    def _plug(self, port, host, number, own, addresses, addresses6):
        self.ip(
            "gateway",
            f"link add {port} type veth peer eth0 netns {self.namespace(host)}",
            f"address add {own}/24 dev {port}",
            f"address add 2001:db8:{number}::1/64 dev {port} nodad",
            f"link set {port} up",
        )
        self.ip(
            host,
            *(f"address add {address}/24 dev eth0" for address in addresses),
            *(f"address add {address}/64 dev eth0 nodad" for address in addresses6),
            "link set eth0 up",
        )
        for end, name in (("gateway", port), (host, "eth0")):
            self.run(end, "ethtool", "-K", name, "tso", "off", "gso", "off", "gro", "off")


def result(process):
    return json.loads(process.communicate(timeout=300)[0])


class Watch:
    """`vedette watch` on the gateway, from the moment that it says it is watching."""

    def __init__(self, lab, folder, arguments, config):
        self.state, self.eve = folder / "state", folder / "eve.json"
        self.config, self.log = folder / "vedette.toml", folder / "log"
        self.config.write_text(config)
        self._lab = lab
        options = ("--state", self.state, "--eve", self.eve, "--config", self.config)
        with self.log.open("w") as log:
            words = (
                *AS_IN_THE_UNIT,
                sys.executable,
                "-m",
                "vedette",
                "watch",
                *arguments,
                *options,
            )
            self.process = lab.start("gateway", *words, stdout=log, stderr=log)
        wait_for(lambda: "watching" in self.log.read_text() or self.process.poll() is not None, 300)
        assert self.process.poll() is None, self.log.read_text()

    def ask(self, *arguments):
        return json.loads(self._lab.vedette(*arguments, "--state", self.state, "--json").stdout)

    def alerts(self):
        return [json.loads(line) for line in self.eve.read_text().split("\n")[:-1]]

    def status(self):
        from vedette.knowledge.state import StateFolder

        return StateFolder(self.state).read_status()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(60) == 0, self.log.read_text()


@contextmanager
def made_lab():
    lab = Lab()
    try:
        lab.build()
        lab.serve()
        yield lab
    finally:
        lab.close()
