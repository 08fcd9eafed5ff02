"""message-1: each bit is the phase of a smooth wave, on a grid that stretches with the photo.

docs/messages.md explains it. format.py has what containers depend on; modem.py writes and reads.
"""

from dataclasses import replace

from stego.formats.base import STRENGTHS
from stego.formats.bits import BitScheme
from stego.formats.message.modem import MessageModem


class MessageScheme(BitScheme):
    format = replace(BitScheme.format, family="message", strengths=STRENGTHS, has_own_code=True)
    modem_class = MessageModem
