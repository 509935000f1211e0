"""The errors that streamcodec raises. Each message is one line that names the cause."""


class StreamcodecError(Exception):
    """Base of every error that is the input's or the machine's fault and not a bug."""


class InputError(StreamcodecError, ValueError):
    """Audio or a setting that the codec cannot take."""


class FormatError(StreamcodecError, ValueError):
    """Bytes that are not the packet, header or file they should be."""


class ModelError(StreamcodecError, ValueError):
    """A model that is missing, damaged or not the one a stream was made with."""


class DeviceError(StreamcodecError):
    """A sound device or GPU that is missing or cannot be used."""


class NetworkError(StreamcodecError):
    """An address that cannot be used, or a peer that went away."""


class RealTimeError(StreamcodecError):
    """A latency budget that cannot be met, or a model too slow for this machine."""


def other_version(what: str, found: int, known: int) -> str:
    """The message for a format of another release."""
    advice = ": upgrade streamcodec" if found > known else ""
    return f"{what} is of version {found}, and this release reads version {known}{advice}"
