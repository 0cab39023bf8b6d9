"""From a label as published to attack or benign, family and subtype."""

import re
from collections.abc import Collection
from unicodedata import normalize

import polars as pl

from vedette.learn.tables.layouts import KDD
from vedette.records.taxonomy import SUBTYPES

BENIGN, ATTACK = "benign", "attack"
LABEL_COLUMNS = ("label", "labels", "class", "target", "attack_cat", "attack", "attack_type")
# Where the label says only "attack", one of these may say which.
TYPE_COLUMNS = ("attack_cat", "attack_type", "attack", "subtype", "type", "category")

_BENIGN = re.compile(r"benign(-traffic)?|normal|legit(imate)?|0|false|no|no[nt]?-attack")
_UNNAMED = {"1", "true", "yes", "attack", "anomaly", "malicious", "abnormal"}
_UNLABELLED = {"", "nan", "na", "n-a", "null", "needmanuallabel", "no-label"}
_SPELLINGS = {"backdoors": "backdoor", "infilteration": "infiltration", "udplag": "udp-lag"}
_KDD_FAMILIES = {
    "dos": "apache2|back|land|mailbomb|neptune|pod|processtable|smurf|teardrop|udpstorm",
    "probe": "ipsweep|mscan|nmap|portsweep|saint|satan",
    "r2l": "ftp-write|guess-passwd|imap|multihop|named|phf|sendmail|snmpgetattack|snmpguess|spy|"
    "warezclient|warezmaster|worm|xlock|xsnoop",
    "u2r": "buffer-overflow|httptunnel|loadmodule|perl|ps|rootkit|sqlattack|xterm",
}
_CIC_FAMILIES = {
    "web-attack": "web-attack.*|webattack|brute-force-(web|xss)|sql-injection",
    "brute-force": "(ftp|ssh)-(patator|bruteforce)|bruteforce",
    "reflection-ddos": "drdos-(?!udp).*|ldap|mssql|netbios|portmap|tftp",
    "ddos": "ddos.*|webddos|syn|udp|udp-lag|drdos-udp",
    "dos": "dos.*|heartbleed",
    "botnet": "bot|botnet.*",
    "scan": ".*portscan",
    "infiltration": "infiltration.*",
}


def slug(label: str) -> str:
    """One spelling for a label, whatever its case, dashes, encoding or closing dot."""
    label = label.strip()
    if re.fullmatch(r"-?\d+([.,]0*)?", label):
        return re.sub(r"[.,]0*$", "", label).replace("-", "minus-")
    # A wrong decoding turns a dash into letters, which would survive as a word.
    label = re.sub(r"â€.|ï¿½|Â[\x80-\x9f]", "-", label)
    plain = "-".join(re.findall(r"[^\W_]+", normalize("NFKC", label).casefold()))
    return _SPELLINGS.get(plain, plain)


def subtype_of(label: str, benign: Collection[str] = ()) -> str | None:
    """`BENIGN`, the attack's name, or None. `benign` replaces the usual words for it."""
    name = slug(label)
    if name in _UNLABELLED:
        return None
    if name in map(slug, benign) if benign else _BENIGN.fullmatch(name):
        return BENIGN
    # The corrected CIC releases ask that attempts without a payload be counted as benign.
    if name.endswith("-attempted") or name == BENIGN:
        return BENIGN
    return ATTACK if name in _UNNAMED else name


def family_of(subtype: str, dataset: str) -> str:
    """The publisher's category or Vedette's family; any other attack is a family of its own."""
    families = _KDD_FAMILIES if dataset == KDD else _CIC_FAMILIES
    if dataset != KDD and subtype in SUBTYPES:
        return str(SUBTYPES[subtype].family)
    return next((name for name, kinds in families.items() if re.fullmatch(kinds, subtype)), subtype)


def subtypes_of(labels: pl.Series, benign: Collection[str] = ()) -> pl.Series:
    labels = labels.cast(pl.String)
    names = {label: subtype_of(label, benign) for label in labels.unique().drop_nulls()}
    return labels.replace_strict(names, default=None, return_dtype=pl.String).alias("subtype")
