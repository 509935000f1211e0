"""Which plugins there are, and their ports. The C tables and the Turtle are both made from this."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from urllib.parse import quote

DEFAULT_ENTRY = "default"
MAX_CHANNELS = 2
CONTROLS = 3
"""A frame goes to the worker as MAX_CHANNELS samples, and then this many controls."""

_LAYOUTS = {1: "mono", 2: "stereo"}
_FIRST_LADSPA_ID = 0x5C0DEC
_MOST_KBPS_A_CHANNEL = 256


class Role(Enum):
    CODEC = "codec"
    SEND = "send"
    RECEIVE = "receive"


class Status(IntEnum):
    """What a plugin's status port shows."""

    RUNNING = 0
    WAITING = 1
    LATE = 2
    RESTARTING = 3
    OFFLINE = 4
    FAILED = 5


class Use(Enum):
    AUDIO_IN = auto()
    AUDIO_OUT = auto()
    CONTROL = auto()
    FREEWHEEL = auto()
    LATENCY = auto()
    STATUS = auto()


@dataclass(frozen=True)
class Port:
    use: Use
    symbol: str
    name: str
    maximum: float = 1
    default: float = 0
    unit: str | None = None
    minimum: float = 0

    @property
    def is_audio(self) -> bool:
        return self.use in (Use.AUDIO_IN, Use.AUDIO_OUT)

    @property
    def is_input(self) -> bool:
        return self.use in (Use.AUDIO_IN, Use.CONTROL, Use.FREEWHEEL)

    @property
    def is_switch(self) -> bool:
        return self.is_input and not self.is_audio and self.unit is None


@dataclass(frozen=True)
class Plugin:
    role: Role
    channels: int
    entry: str = DEFAULT_ENTRY
    """For Send and Receive, the name of their entry in the config file."""

    @property
    def label(self) -> str:
        return f"{self.role.value}-{_LAYOUTS[self.channels]}"

    @property
    def uri(self) -> str:
        entry = "" if self.entry == DEFAULT_ENTRY else f":{quote(self.entry, safe='')}"
        return f"urn:streamcodec:{self.label}{entry}"

    @property
    def name(self) -> str:
        entry = "" if self.entry == DEFAULT_ENTRY else f": {self.entry}"
        return f"streamcodec {self.role.value.title()} ({_LAYOUTS[self.channels]}){entry}"

    @property
    def ladspa_id(self) -> int | None:
        return _FIRST_LADSPA_ID + self.channels - 1 if self.role is Role.CODEC else None

    @property
    def ports(self) -> list[Port]:
        """Saved projects hold on to their order and their symbols."""
        inputs, outputs = self._audio(Use.AUDIO_IN, "in"), self._audio(Use.AUDIO_OUT, "out")
        freewheel = Port(Use.FREEWHEEL, "offline", "Offline")
        status = Port(Use.STATUS, "status", "Status", max(Status).value)
        if self.role is Role.RECEIVE:
            return [*outputs, freewheel, status]
        if self.role is Role.SEND:
            return [*inputs, *outputs, freewheel, status]
        usual_kbps, least_kbps, most_kbps = bitrates_kbps(self.channels)
        return [
            *inputs,
            *outputs,
            Port(Use.CONTROL, "bitrate", "Bitrate", most_kbps, usual_kbps, "kb/s", least_kbps),
            Port(Use.CONTROL, "loss", "Loss", 100, unit="%"),
            Port(Use.CONTROL, "bypass", "Bypass"),
            freewheel,
            Port(Use.LATENCY, "latency", "latency", 16_384),  # LADSPA hosts look for this name
            status,
        ]

    def _audio(self, use: Use, stem: str) -> list[Port]:
        sides = [""] if self.channels == 1 else ["_left", "_right"]
        return [Port(use, stem + side, (stem + side).replace("_", " ").title()) for side in sides]


def all_plugins(entries: Mapping[Role, Iterable[str]]) -> list[Plugin]:
    """The Codec plugins, and a Send or Receive for the default and for each named entry."""
    return [
        Plugin(role, channels, entry)
        for role in Role
        for entry in dict.fromkeys([DEFAULT_ENTRY, *entries.get(role, ())])
        for channels in _LAYOUTS
    ]


def bitrates_kbps(channels: int) -> tuple[float, float, float]:
    """The Codec plugin's default, least and most."""
    from streamcodec.models import DEFAULT_MODEL
    from streamcodec.models.catalogue import load_model

    model = load_model(DEFAULT_MODEL, "cpu")
    usual, least = model.choose_bitrate(None, channels), model.least_bitrate(channels)
    assert usual
    assert least
    return usual / 1000, least / 1000, _MOST_KBPS_A_CHANNEL * channels
