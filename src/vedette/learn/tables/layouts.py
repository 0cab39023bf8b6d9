"""The published data sets: their column names, and which columns are no evidence of an attack."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import normalize

from vedette.learn.choices import Meter
from vedette.learn.tables import cic

KDD, UNSW, OTHER = "KDD", "UNSW-NB15", "table"
IDENTIFIER, LEAK = "identifier", "gives the label away"

_KDD = """duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
    num_failed_logins logged_in num_compromised root_shell su_attempted num_root
    num_file_creations num_shells num_access_files num_outbound_cmds is_host_login is_guest_login
    count srv_count serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate
    diff_srv_rate srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate
    dst_host_diff_srv_rate dst_host_same_src_port_rate dst_host_srv_diff_host_rate
    dst_host_serror_rate dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate
    label difficulty"""
_UNSW = """srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service
    sload dload spkts dpkts swin dwin stcpb dtcpb smean dmean trans_depth response_body_len sjit
    djit stime ltime sinpkt dinpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl
    ct_flw_http_mthd is_ftp_login ct_ftp_cmd ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm
    ct_src_dport_ltm ct_dst_sport_ltm ct_dst_src_ltm attack_cat label"""
_UNSW_SPELLINGS = {
    "smeansz": "smean",
    "dmeansz": "dmean",
    "res_bdy_len": "response_body_len",
    "sintpkt": "sinpkt",
    "dintpkt": "dinpkt",
}

# Matched against a name with everything but letters and digits removed.
_SIDE = "(src|source|dst|dest|destination|s|d|ds|orig|resp|client|server|local|remote)"
_IDENTIFIERS = re.compile(
    rf"(ipv[46]|l4)?{_SIDE}?(ip|addr|address|ipaddr|ipaddress|mac|port)|(ip|tcp|udp|eth){_SIDE}"
    r"(port)?|id(orig|resp)[hp]|(flow|community|row|record|session)?id|uid|index|row|no|"
    r"unnamed\d*|(start|end|first|last|s|l|date)?time(stamp)?|ts|date|flow(start|end)\w*|"
    r"file(name)?|"
)
_LEAKS = re.compile(
    r"(attack|label|class|target)(s|cat|category|type|name|family|id|code)?|"
    r"is(attack|malicious|anomaly)|(detailed|binary)label|attemptedcategory|family|subtype"
)
_OF_ONE_LAYOUT = {
    KDD: dict.fromkeys(("difficulty", "difficulty_level", "level"), LEAK),
    # Its attacks came from hosts with an initial TTL of their own.
    UNSW: dict.fromkeys(("sttl", "dttl", "ct_state_ttl"), LEAK)
    | dict.fromkeys(("stcpb", "dtcpb"), IDENTIFIER),
    "CIC": {"inbound": LEAK}
    | dict.fromkeys(("Protocol", "simillarhttp", "closed_early"), IDENTIFIER),
}
_OFFICIAL_SPLITS = [
    (r"KDDTrain", r"KDDTest"),
    (r"kddcup\.data", r"^corrected"),
    (r"UNSW.*training", r"UNSW.*testing"),
    (r"UNSW.*testing", r"UNSW.*training"),  # many copies have the names swapped
]


@dataclass(frozen=True, slots=True)
class Layout:
    """What a header says about its table."""

    dataset: str
    meter: Meter | None  # only for CICFlowMeter columns

    def name(self, spelling: str) -> str:
        """The one name of a column, whatever its case, spacing or release."""
        if self.meter and (name := cic.v4_name(spelling)):
            return name
        plain = key(spelling)
        return _UNSW_SPELLINGS.get(plain, plain) if self.dataset == UNSW else plain

    def reason_to_leave_out(self, name: str) -> str | None:
        bare = re.sub(r"[\W_]", "", name.casefold())
        if _IDENTIFIERS.fullmatch(bare):
            return IDENTIFIER
        if _LEAKS.fullmatch(bare):
            return LEAK
        return _OF_ONE_LAYOUT.get("CIC" if self.meter else self.dataset, {}).get(name)


def key(spelling: str) -> str:
    return "_".join(normalize("NFKC", spelling).casefold().replace("_", " ").split())


def recognise(spellings: Sequence[str]) -> Layout:
    keys = set(map(key, spellings))
    if sum(cic.v4_name(spelling) in cic.NAMES[7:] for spelling in spellings) >= 5:
        return Layout(*cic.recognise(keys))
    for dataset, names in ((KDD, _KDD), (UNSW, _UNSW)):
        if len(keys.intersection(names.split())) >= 20:
            return Layout(dataset, None)
    return Layout(OTHER, None)


def headerless_names(row: Sequence[str]) -> list[str] | None:
    """The names of the data sets that were published without them, labelled or not."""
    if 41 <= len(row) <= 43 and row[1].casefold() in ("tcp", "udp", "icmp"):
        return _KDD.split()[: len(row)]
    if len(row) in (47, 49) and row[0].count(".") == row[2].count(".") == 3:
        return _UNSW.split()[: len(row)]
    return None


def is_official_split(trained_on: Sequence[str], tested_on: Sequence[str], larger: bool) -> bool:
    """Whether files have a publisher's names. `larger` is whether training had more rows."""
    return any(
        all(re.search(training, name) for name in trained_on)
        and all(re.search(test, name) for name in tested_on)
        and (larger or not training.startswith("UNSW"))
        for training, test in _OFFICIAL_SPLITS
    )
