import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamcodec as sc
from streamcodec.net.keys import Secret, read_key_file

KEY = Secret("caf\u00e9 au lait")


@given(st.lists(st.integers(0, 59), max_size=200), st.booleans())
def test_each_counter_opens_once_in_any_order(order, keyed):
    secret = KEY if keyed else Secret(None)
    near, far = secret.channel(b"audio", b"n"), secret.channel(b"audio", b"n")
    boxes, opened = [near.seal(4, bytes([n])) for n in range(60)], []
    for number in order:
        with contextlib.suppress(sc.FormatError):
            opened += far.open(4, *boxes[number])
    assert opened == list(dict.fromkeys(order))


def test_keys_differ_by_session_purpose_direction_and_passphrase():
    channels = [
        KEY.channel(b"audio", b"1"),
        KEY.channel(b"audio", b"2"),
        KEY.channel(b"reports", b"1"),
        KEY.backwards().channel(b"audio", b"1"),
        Secret("tea").channel(b"audio", b"1"),
    ]
    assert len({channel.seal(4, bytes(8))[1] for channel in channels}) == 5


@pytest.mark.parametrize(
    "text", ["caf\u00e9 au lait\n", "\ufeffcaf\u00e9 au lait\r\n", "cafe\u0301 au lait"]
)
def test_a_key_file_gives_the_same_key_however_it_was_saved(tmp_path, text):
    (tmp_path / "key").write_bytes(text.encode())
    assert Secret(read_key_file(tmp_path / "key")).proof(b"", b"") == KEY.proof(b"", b"")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("tea".encode("utf-16"), "not UTF-8"),
        ("tea".encode("utf-16-le"), "not UTF-8"),
        (b"caf\xe9", "not UTF-8"),
        (b" \n", "empty"),
        (b"x" * 5000, "over 4096"),
    ],
)
def test_an_unusable_key_file_names_the_cause(tmp_path, data, cause):
    (tmp_path / "key").write_bytes(data)
    with pytest.raises(sc.InputError, match=cause):
        Secret(read_key_file(tmp_path / "key"))
