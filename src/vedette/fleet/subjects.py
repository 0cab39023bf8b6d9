"""The broker's subjects. They carry the identity of a sender, and the audience of a notice."""

from vedette.knowledge.schema import Origin

REPORTS, NOTICES = "VEDETTE_REPORTS", "VEDETTE_NOTICES"  # the streams

REPORT = "vedette.report"  # queued until a worker has stored it
BEAT = "vedette.beat"  # not queued: an old heartbeat says nothing
DIGEST = "vedette.digest"  # from every worker to the one that analyses
POST = "vedette.post"  # sent to its audience at once, and the latest is kept
SHELF = "vedette.shelf"  # only kept
FETCH = f"$JS.API.DIRECT.GET.{NOTICES}"  # followed by a kept subject
GET = "vedette.get"  # the same, as sensors' account sees it

EVERYONE = "all"

NEW_ATTACKERS = f"{POST}.{EVERYONE}.attackers"  # those since the list below was last written
ALL_ATTACKERS = f"{SHELF}.{EVERYONE}.attackers"


def post(audience: str, topic: str) -> str:
    return f"{POST}.{audience}.{topic}"


def sent_by(kind: str, origin: Origin) -> str:
    return f"{kind}.{_token(origin.site)}.{_token(origin.sensor)}"


def sender_of(subject: str) -> Origin:
    site, sensor = subject.split(".")[-2:]
    return Origin(site.replace("~", "."), sensor.replace("~", "."))


def for_site(site: str) -> str:
    return f"site.{_token(site)}"


def for_sensor(origin: Origin) -> str:
    return sent_by("sensor", origin)


def audiences_of(origin: Origin) -> tuple[str, str, str]:
    return EVERYONE, for_site(origin.site), for_sensor(origin)


def inbox_of(origin: Origin) -> str:
    return sent_by("_INBOX", origin)


def model_part(digest: str, number: int | str) -> str:
    return f"{SHELF}.{EVERYONE}.model.{digest}.{number}"


def _token(name: str) -> str:
    return name.replace(".", "~")  # a name may hold dots, but no tilde
