"""The user's config file, whose named entries hold the Send and Receive plugins' addresses."""

import functools
import math
import os
import tomllib
from dataclasses import dataclass
from pathlib import Path

from streamcodec.errors import InputError, NetworkError
from streamcodec.host.plugins import Role
from streamcodec.net.address import resolve
from streamcodec.net.keys import Secret, read_key_file

_TEXT, _NUMBER = ("text in quotes", (str,)), ("a number", (int, float))
_SHARED = {
    "url": _TEXT,
    "key": _TEXT,
    "key_file": _TEXT,
    "plain": ("true or false", (bool,)),
    "model": _TEXT,
}
_SETTINGS: dict[Role, dict[str, tuple[str, tuple[type, ...]]]] = {
    Role.SEND: _SHARED | {"bitrate_kbps": _NUMBER},
    Role.RECEIVE: _SHARED | {"latency_ms": _NUMBER},
}
# A job that fails is tried again every second, and stretching a passphrase is slow on purpose.
_secret = functools.lru_cache(maxsize=1)(Secret)


@dataclass(frozen=True, repr=False)  # no traceback may show the key
class Entry:
    url: str
    key: str | None = None
    key_file: str | None = None
    plain: bool = False
    model: str | None = None
    bitrate_kbps: float | None = None
    latency_ms: float | None = None

    def secret(self) -> Secret:
        """The entry's own, never the host's STREAMCODEC_KEY. Refuses an unsafe address."""
        secret = _secret(read_key_file(_located(self.key_file)) if self.key_file else self.key)
        resolve(self.url, may_leave=True)
        try:
            resolve(self.url, secret.keyed or self.plain)
        except NetworkError:
            raise NetworkError(
                f"{self.url} is beyond this machine: give its entry in {config_path()} a key or "
                "a key_file, or allow unencrypted audio with plain = true"
            ) from None
        return secret

    @property
    def model_source(self) -> str | None:
        """A shipped model's name, or the whole path of a model file."""
        is_file = self.model and _located(self.model).is_file()
        return str(_located(self.model)) if self.model and is_file else self.model


def config_path() -> Path:
    home = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return Path(home, "streamcodec", "plugins.toml")


def entry_names() -> dict[Role, list[str]]:
    """Of a file whose entries are all well formed, or of no file."""
    return {role: list(entries) for role, entries in _entries().items()}


def read_entry(role: Role, name: str) -> Entry:
    entries = _entries()[role]
    if name not in entries:
        raise InputError(f"{config_path()} has no entry [{role.value}.{name}]")
    return entries[name]


def _entries() -> dict[Role, dict[str, Entry]]:
    path = config_path()
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        document = {}
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    for word, entries in document.items():
        if word not in (role.value for role in _SETTINGS) or not isinstance(entries, dict):
            raise InputError(f"{path}: {word!r} is neither [send.NAME] nor [receive.NAME]")
    tables = {role: document.get(role.value, {}).items() for role in _SETTINGS}
    return {role: {name: _entry(role, name, it) for name, it in tables[role]} for role in tables}


def _entry(role: Role, name: str, settings: object) -> Entry:
    where, known = f"{config_path()}: [{role.value}.{name}]", _SETTINGS[role]
    if not isinstance(settings, dict):
        raise InputError(
            f"{config_path()}: {name} must be under a named heading, such as [{role.value}.default]"
        )
    if not (name.isprintable() and 0 < len(name) <= 64):
        raise InputError(f"{where} needs a name of 1 to 64 printable characters")
    for setting, value in settings.items():
        if setting not in known:
            raise InputError(f"{where} has no setting {setting!r}: use {', '.join(known)}")
        kind, types = known[setting]
        if type(value) not in types or (isinstance(value, float) and not math.isfinite(value)):
            raise InputError(f"{where}: {setting} must be {kind}")
    if "url" not in settings:
        raise InputError(f'{where} needs a url, such as url = "udp://127.0.0.1:9000"')
    if "key" in settings and "key_file" in settings:
        raise InputError(f"{where} has both key and key_file: keep one")
    return Entry(**settings)


def _located(path: str) -> Path:
    """A host's working folder could be any, so paths start from the config file's."""
    return config_path().parent / os.path.expanduser(path)
