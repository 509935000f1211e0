"""From a shared passphrase to the keys of one session. docs/protocol.md gives the scheme."""

import copy
import os
import unicodedata
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from streamcodec.errors import FormatError, InputError

NONCE_BYTES = 16
_KEY_VARIABLE = "STREAMCODEC_KEY"
_MAX_KEY_FILE_BYTES = 4096
_REPLAY_WINDOW = 1024


class Secret:
    """What both ends know. With no passphrase that is nothing, and datagrams go in the clear."""

    def __init__(self, passphrase: str | None) -> None:
        self.keyed = passphrase is not None
        self._way = b"out "
        self._master = bytes(32)
        if passphrase is not None:
            text = unicodedata.normalize("NFC", passphrase.strip())
            if not text:
                raise InputError("the passphrase is empty")
            stretch = Scrypt(b"streamcodec 1", 32, n=1 << 16, r=8, p=1)
            self._master = stretch.derive(text.encode(errors="surrogateescape"))

    @classmethod
    def of(cls, key: "str | Secret | None") -> "Secret":
        """None stands for the passphrase in the environment, if there is one."""
        if isinstance(key, Secret):
            return key
        return cls(os.environ.get(_KEY_VARIABLE) or None if key is None else key)

    def backwards(self) -> Self:
        """For the listener's half of a call, so that nobody can be sent their own datagrams."""
        other = copy.copy(self)
        other._way = b"back "
        return other

    def without_passphrase(self) -> "Secret":
        other = Secret(None)
        other._way = self._way
        return other

    def proof(self, purpose: bytes, nonces: bytes) -> bytes:
        return self._derive(purpose, nonces)[:NONCE_BYTES]

    def channel(self, purpose: bytes, nonces: bytes) -> "Channel":
        return Channel(self._derive(purpose, nonces), self.keyed)

    def session(self, nonce: bytes, challenge: bytes) -> "Session":
        audio, reports = (self.channel(use, nonce + challenge) for use in (b"audio", b"reports"))
        return Session(nonce, audio, reports)

    def _derive(self, purpose: bytes, nonces: bytes) -> bytes:
        return HKDF(SHA256(), 32, nonces, self._way + purpose).derive(self._master)


class Channel:
    """One direction of one session. Each counter seals once and opens once."""

    def __init__(self, key: bytes, encrypted: bool) -> None:
        self._cipher = ChaCha20Poly1305(key) if encrypted else _Checksum(key)
        self._next = 0
        self._seen = 0  # bit n: the counter n before the newest was opened

    def seal(self, kind: int, body: bytes) -> tuple[int, bytes]:
        counter, self._next = self._next, self._next + 1
        return counter, self._cipher.encrypt(counter.to_bytes(12), body, bytes([kind]))

    def open(self, kind: int, counter: int, box: bytes) -> bytes:
        behind = self._next - 1 - counter
        if counter < 0 or behind >= _REPLAY_WINDOW or (behind >= 0 and self._seen >> behind & 1):
            raise FormatError("the datagram is a repeat")
        try:
            body = self._cipher.decrypt(counter.to_bytes(12), box, bytes([kind]))
        except InvalidTag:
            raise FormatError("the datagram is damaged or forged") from None
        if behind < 0:
            self._seen = (self._seen << min(-behind, _REPLAY_WINDOW)) % (1 << _REPLAY_WINDOW)
            self._next, behind = counter + 1, 0
        self._seen |= 1 << behind
        return body


@dataclass(frozen=True)
class Session:
    """The sender's nonce, and the two directions that it and the receiver's challenge key."""

    nonce: bytes
    audio: Channel
    reports: Channel


class _Checksum:
    """The cipher's shape without its secrecy: it tells this session's datagrams from others."""

    def __init__(self, key: bytes) -> None:
        self._seed = zlib.crc32(key)

    def encrypt(self, nonce: bytes, body: bytes, label: bytes) -> bytes:
        return body + zlib.crc32(nonce + label + body, self._seed).to_bytes(4)

    def decrypt(self, nonce: bytes, box: bytes, label: bytes) -> bytes:
        if self.encrypt(nonce, box[:-4], label) != box:
            raise InvalidTag
        return box[:-4]


def read_key_file(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_MAX_KEY_FILE_BYTES + 1)
    if len(data) > _MAX_KEY_FILE_BYTES:
        raise InputError(f"{path} is no passphrase: it is over {_MAX_KEY_FILE_BYTES} bytes")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text: save the passphrase as UTF-8")
    return text
