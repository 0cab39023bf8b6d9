"""The server's side of one session: bytes in, bytes out."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.sax.saxutils import escape

from vedette.netconf.framing import Framer, ProtocolError
from vedette.netconf.messages import BASE, BASE_1_1, NOTIFICATION, capabilities_in, hello, parse
from vedette.netconf.windows import MODULE, NAMESPACE, REVISION

MOST_REQUEST_BYTES = 64 << 10
YANG = Path(__file__).with_name(f"{MODULE}.yang")

_MONITORING = "urn:ietf:params:xml:ns:yang:ietf-netconf-monitoring"
_OFFERS = (
    "urn:ietf:params:netconf:capability:notification:1.0",
    "urn:ietf:params:netconf:capability:interleave:1.0",
    escape(f"{NAMESPACE}?module={MODULE}&revision={REVISION}"),
)
_STREAMS = (
    '<data><netconf xmlns="urn:ietf:params:xml:ns:netmod:notification"><streams><stream>'
    "<name>NETCONF</name><description>Judged behaviour windows</description>"
    "<replaySupport>false</replaySupport></stream></streams></netconf></data>"
)
_WINDOWS = f"{{{NAMESPACE}}}windows"
_OK = "<ok/>"


class Session:
    def __init__(self, number: int) -> None:
        self.framer = Framer(MOST_REQUEST_BYTES)
        self.greeting = self.framer.frame(hello(*_OFFERS, session=number))
        self.greeted = self.subscribed = self.ended = False
        self.fault = ""  # why it ended, if the client broke the protocol

    def receive(self, data: bytes) -> bytes:
        """Give what to send back."""
        self.framer.feed(data)
        replies = []
        try:
            while not self.ended and (message := self.framer.take()) is not None:
                replies.append(self._answer(parse(message)))
        except ProtocolError as error:
            self.ended, self.fault = True, str(error)
            if self.greeted:
                replies.append(self._reply({}, _error(error.tag, str(error), "rpc")))
        return b"".join(replies)

    def _answer(self, request: Element) -> bytes:
        if not self.greeted:
            if request.find(f"{{{BASE}}}session-id") is not None:
                raise ProtocolError("only the server gives a session-id")
            self.framer.chunked, self.greeted = BASE_1_1 in capabilities_in(request), True
            return b""
        if request.tag != f"{{{BASE}}}rpc" or len(request) != 1:
            raise ProtocolError("a request is an rpc with one operation")
        if "message-id" not in request.attrib:
            body = _error("missing-attribute", "an rpc needs a message-id", "rpc")
        else:
            body = self._perform(request[0])
        return self._reply(request.attrib, body)

    def _perform(self, operation: Element) -> str:
        if operation.tag == f"{{{NOTIFICATION}}}create-subscription":
            return self._subscribe(operation)
        if operation.tag == f"{{{BASE}}}close-session":
            self.ended = True
            return _OK
        if operation.tag == f"{{{BASE}}}get":
            unfiltered = operation.find("{*}filter") is None
            asked = unfiltered or operation.find("{*}filter/{*}netconf") is not None
            return _STREAMS if asked else "<data/>"
        if operation.tag == f"{{{_MONITORING}}}get-schema":
            if operation.findtext("{*}identifier", "").strip() != MODULE:
                return _error("invalid-value", f"the only schema is {MODULE}")
            return f'<data xmlns="{_MONITORING}">{escape(YANG.read_text("utf-8"))}</data>'
        return _error("operation-not-supported", "this server only publishes notifications")

    def _subscribe(self, request: Element) -> str:
        if self.subscribed:
            return _error("operation-failed", "this session already has a subscription")
        if request.findtext("{*}stream", "NETCONF").strip() != "NETCONF":
            return _error("invalid-value", "the only stream is NETCONF")
        if request.find("{*}startTime") is not None or request.find("{*}stopTime") is not None:
            return _error("operation-failed", "there is no replay")
        wanted = request.find("{*}filter")
        if wanted is not None and [part.tag for part in wanted.iter()][1:] != [_WINDOWS]:
            return _error("operation-not-supported", "a filter can select only whole windows")
        self.subscribed = True
        return _OK

    def _reply(self, attributes: dict[str, str], body: str) -> bytes:
        reply = Element("rpc-reply", {"xmlns": BASE, **attributes})
        SubElement(reply, "body")
        return self.framer.frame(tostring(reply, "unicode").replace("<body />", body).encode())


def _error(tag: str, message: str, layer: str = "protocol") -> str:
    return (
        f"<rpc-error><error-type>{layer}</error-type><error-tag>{tag}</error-tag>"
        f"<error-severity>error</error-severity><error-message>{escape(message)}</error-message>"
        "</rpc-error>"
    )
