"""plugins.toml."""

import pytest

import streamcodec as sc
from streamcodec.host.config import Entry, entry_names, read_entry
from streamcodec.host.plugins import Role

URL = 'url = "udp://127.0.0.1:9000"'


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_entries_are_read_as_editors_save_them(config, encoding, newline):
    text = f'# mine\n[send."café"]\n{URL}\nbitrate_kbps = 64\n\n[receive.default]\n{URL}'
    config.write_text(text, encoding, newline=newline)
    assert entry_names() == {Role.SEND: ["café"], Role.RECEIVE: ["default"]}
    assert read_entry(Role.SEND, "café") == Entry("udp://127.0.0.1:9000", bitrate_kbps=64)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"no entry \[send.default\]"),
        ("[send.default]\nurl = udp://127.0.0.1:9000", "not valid TOML.*line 2"),
        (f"[sender.default]\n{URL}", "'sender' is neither"),
        (f"[send]\n{URL}", "under a named heading"),
        ("[send.default]", "needs a url"),
        (f"[send.default]\n{URL}\nlatency_ms = 80", "no setting 'latency_ms'"),
        (f'[send.default]\n{URL}\nplain = "no"', "true or false"),
        (f"[send.default]\n{URL}\nbitrate_kbps = nan", "must be a number"),
        (f'[send.default]\n{URL}\nkey = "a"\nkey_file = "b"', "keep one"),
    ],
)
def test_a_mistake_is_named_with_the_file(config, text, message):
    config.write_text(text)
    with pytest.raises(sc.InputError, match=f"plugins.toml.*{message}"):
        read_entry(Role.SEND, "default")


def test_utf_16_is_named(config):
    config.write_text(f"[send.default]\n{URL}", "utf-16")
    with pytest.raises(sc.InputError, match="save it as UTF-8"):
        entry_names()


def test_an_address_beyond_loopback_needs_the_entrys_own_key(monkeypatch):
    monkeypatch.setenv("STREAMCODEC_KEY", "the host's")
    everywhere = "udp://0.0.0.0:9000"  # only looked at: no socket is opened
    with pytest.raises(sc.NetworkError, match="a key or a key_file"):
        Entry(everywhere).secret()
    assert not Entry(everywhere, plain=True).secret().keyed
    assert Entry(everywhere, key="open sesame").secret().keyed
    assert "sesame" not in repr(Entry(everywhere, key="open sesame"))
