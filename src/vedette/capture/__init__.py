"""From bytes to batches of decoded headers.

- `sources` gives a file's or a pipe's bytes, mapped or decompressed.
- `pcap` and `pcapng` find the frames in those bytes, without copying them.
- `decoder` turns frames into `PACKET` rows, through `links`, `network`, `tunnels` and `fragments`.
- `timeline` merges captures by time, and `Captures` runs all of it ahead of its caller.

Every byte is hostile: a kernel checks a length before it reads, and every loop has a bound. Every
frame is either decoded or counted in the `Tally` under the reason why it was not.
"""

from vedette.capture.decoder import Decoder
from vedette.capture.frames import FRAME
from vedette.capture.reader import Captures, Paths
from vedette.capture.tally import CaptureWarning, Tally

__all__ = ["FRAME", "CaptureWarning", "Captures", "Decoder", "Paths", "Tally"]
