"""Send and Receive with their real workers, in a host whose clock the tests own."""

import socket

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import free_url, lag_and_likeness, recording, wait_for

import streamcodec as sc
from streamcodec.host.plugins import Plugin, Role, Status

SEND, RECEIVE = Plugin(Role.SEND, 2), Plugin(Role.RECEIVE, 2)
AUDIO = recording(0.5, 2)


def comes_to(plugin, status, meanwhile=lambda: None):
    def shows():
        meanwhile()
        plugin.play(AUDIO[:1024], [1024])
        return plugin.status == status

    wait_for(shows)


def test_send_passes_its_input_on_and_streams_it_to_the_end(host, config):
    with sc.Receiver("udp://127.0.0.1:0") as receiver:
        config.write_text(f'[send.studio]\nurl = "{receiver.url}"\nmodel = "lowdelay"\n')
        plugin = host.load(Plugin(Role.SEND, 2, "studio"))
        comes_to(plugin, Status.WAITING)
        comes_to(plugin, Status.RUNNING, lambda: receiver.wait(iter([False, True]).__next__))
        assert_array_equal(plugin.play(AUDIO), AUDIO)
        plugin.close()
        heard = np.concatenate(list(receiver.record()))
        assert (receiver.info.hop, receiver.ended) == (256, True)
    lag, likeness = lag_and_likeness(AUDIO, heard[-len(AUDIO) :])
    assert (lag, likeness) == (0, pytest.approx(1, abs=0.05))


@pytest.mark.parametrize("says_so", [True, False])
@pytest.mark.parametrize("kind", [SEND, RECEIVE], ids=["send", "receive"])
def test_an_offline_render_shows_on_the_status_port(host, config, capfd, kind, says_so):
    config.write_text(f'[{kind.role.value}.default]\nurl = "{free_url()}"\n')
    plugin = host.load(kind)
    plugin.set(offline=says_so)
    assert_array_equal(plugin.render(AUDIO), AUDIO if kind is SEND else 0)
    assert plugin.status == Status.OFFLINE
    plugin.set(offline=False)
    host.now_s.value += 1
    comes_to(plugin, Status.WAITING)
    plugin.close()
    assert "frames were not streamed" in capfd.readouterr().err


def test_a_project_opens_with_no_entry_and_recovers_once_there_is_one(host, config):
    plugin = host.load(SEND)
    comes_to(plugin, Status.FAILED)
    assert_array_equal(plugin.play(AUDIO[:4096]), AUDIO[:4096])
    config.write_text(f'[send.default]\nurl = "{free_url()}"\n')
    comes_to(plugin, Status.WAITING)


def test_receive_is_on_time_again_after_failing_in_mid_stream(host, config):
    url = free_url()
    config.write_text(f'[receive.default]\nurl = "{url}"\nlatency_ms = 5\n')
    plugin = host.load(RECEIVE)

    def fails_with_a_block_in_hand():
        with plugin.worker_stopped():
            sender.send(AUDIO[:1024])
            plugin.play(AUDIO[:1024], [1024])
        return plugin.status == Status.FAILED

    with sc.Sender(url, channels=2) as sender:
        wait_for(fails_with_a_block_in_hand)
        config.write_text(f'[receive.default]\nurl = "{url}"\n')
        comes_to(plugin, Status.RUNNING, lambda: sender.send(AUDIO[:1024]))


def test_receive_waits_for_its_port_to_be_free(host, config):
    with socket.socket(type=socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.1", 0))
        config.write_text(f'[receive.default]\nurl = "udp://127.0.0.1:{other.getsockname()[1]}"\n')
        plugin = host.load(RECEIVE)
        comes_to(plugin, Status.FAILED)
    comes_to(plugin, Status.WAITING)
