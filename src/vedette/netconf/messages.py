"""The XML that both sides of a session read and write."""

from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from vedette.netconf.framing import ProtocolError

BASE = "urn:ietf:params:xml:ns:netconf:base:1.0"
NOTIFICATION = "urn:ietf:params:xml:ns:netconf:notification:1.0"
BASE_1_0, BASE_1_1 = (f"urn:ietf:params:netconf:base:{version}" for version in ("1.0", "1.1"))


def parse(message: bytes) -> Element:
    try:
        return fromstring(message.lstrip().decode(), forbid_dtd=True)
    except DefusedXmlException:
        raise ProtocolError("DTDs and entities are refused") from None
    except (ParseError, ValueError) as error:
        raise ProtocolError(f"a message is not XML in UTF-8: {error}") from None


def hello(*more: str, session: int | None = None) -> bytes:
    offers = "".join(f"<capability>{name}</capability>" for name in (BASE_1_0, BASE_1_1, *more))
    number = f"<session-id>{session}</session-id>" if session else ""
    return f'<hello xmlns="{BASE}"><capabilities>{offers}</capabilities>{number}</hello>'.encode()


def capabilities_in(greeting: Element) -> set[str]:
    offers = greeting.findall(f"{{{BASE}}}capabilities/{{{BASE}}}capability")
    names = {(offer.text or "").strip() for offer in offers}
    if greeting.tag != f"{{{BASE}}}hello" or not names & {BASE_1_0, BASE_1_1}:
        raise ProtocolError("a session begins with a hello that offers NETCONF 1.0 or 1.1")
    return names
