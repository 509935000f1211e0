"""Real sockets on loopback."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest
from support import assert_same_sound, free_url, recording, wait_for

import streamcodec as sc
from streamcodec.net.address import resolve
from streamcodec.net.call import open_call
from streamcodec.net.keys import Secret
from streamcodec.net.transport import dial, listen


def stream(sender, receivers, audio):
    """What each receiver records."""
    stop, deadline = False, time.monotonic() + 60
    with ThreadPoolExecutor() as pool:
        takes = [
            pool.submit(list, r.record(lambda: stop or time.monotonic() > deadline))
            for r in receivers
        ]
        try:
            with sender:
                assert sender.wait(30)
                for block in np.array_split(audio, len(audio) // 1000):
                    sender.send(block)
                    time.sleep(0.02)
            return [np.concatenate(take.result()) for take in takes]
        finally:
            stop = True


def meet(sender, *receivers):
    """Polls all ends in turn until the sender has them all."""

    def step():
        for end in (*receivers, sender):
            end.poll()
        return sender.stats.receivers == len(receivers)

    wait_for(step, 20)


def test_one_sender_feeds_receivers_over_udp_tcp_ipv6_and_by_name():
    urls = ["udp://127.0.0.1:0", "tcp://localhost:0", "udp://[::1]:0", "tcp://[::1]:0"]
    audio = recording(0.6, 2, 44_100)
    with ExitStack() as stack:
        receivers = [stack.enter_context(sc.Receiver(url, key="k")) for url in urls]
        sender = sc.Sender([receiver.url for receiver in receivers], 44_100, 2, key="k")
        meet(sender, *receivers)
        for take in stream(sender, receivers, audio):
            assert_same_sound(audio, take)


@pytest.mark.parametrize("scheme", ["udp", "tcp"])
def test_packets_too_big_for_a_datagram_arrive_whole(scheme):
    audio = recording(0.3, 4)
    with sc.Receiver(f"{scheme}://127.0.0.1:0") as receiver:
        [take] = stream(sc.Sender(receiver.url, 48_000, 4, bitrate=1_000_000), [receiver], audio)
        assert receiver.stats.payload_kbps * 1000 / 8 / 47 > 1200
    assert_same_sound(audio, take)


@pytest.mark.parametrize("scheme", ["udp", "tcp"])
def test_a_sender_may_start_first_and_outlive_its_receiver(scheme):
    url = free_url(scheme)
    with sc.Sender(url) as sender:
        assert not sender.wait(0.3)
        for _ in range(2):
            with sc.Receiver(url) as receiver:

                def heard(receiver=receiver):
                    sender.send(recording(1024 / 48_000))
                    return receiver.read(1024).any()

                assert wait_for(heard, 20)


@pytest.mark.parametrize("scheme", ["udp", "tcp"])
def test_a_call_goes_both_ways_through_the_listeners_one_port(scheme):
    url, key, ends = f"{scheme}://127.0.0.1:0", Secret("k"), []
    with ExitStack() as stack:
        for listening, rate in ((True, 16_000), (False, 48_000)):
            (out_port, out_key), (in_port, in_key) = open_call(url, listening, key, plain=False)
            receiver = stack.enter_context(sc.Receiver(in_port, key=in_key))
            ends.append((stack.enter_context(sc.Sender([out_port], rate, key=out_key)), receiver))
            url = receiver.url

        def heard(sender, receiver):
            sender.send(recording(1 / 47, 1, sender.info.sample_rate))
            return receiver.read(1024).any()

        assert wait_for(lambda: all([heard(*end) for end in ends]), 20)  # noqa: C419
    assert [receiver.info.sample_rate for _, receiver in ends] == [48_000, 16_000]


@pytest.mark.parametrize(
    ("sent", "expected", "cause"),
    [
        ("a", "b", "different passphrase"),
        (None, "b", "needs a passphrase"),
        ("a", None, "has no passphrase"),
    ],
)
def test_a_wrong_passphrase_is_reported_as_such(sent, expected, cause, caplog):
    with (
        sc.Receiver("udp://127.0.0.1:0", key=expected) as receiver,
        sc.Sender(receiver.url, key=sent) as sender,
    ):
        with pytest.raises(sc.NetworkError, match=cause):
            meet(sender, receiver)
        assert "passphrase" in caplog.text
        assert receiver.info is None


def test_a_second_sender_cannot_take_a_receiver_over(caplog):
    with (
        sc.Receiver("udp://127.0.0.1:0") as receiver,
        sc.Sender(receiver.url, 48_000) as first,
        sc.Sender(receiver.url, 16_000) as second,
    ):
        meet(first, receiver)
        wait_for(
            lambda: [end.poll() for end in (first, receiver, second)] and "busy" in caplog.text
        )
        assert receiver.info.sample_rate == 48_000


@pytest.mark.parametrize("url", ["udp://192.0.2.1:9", "tcp://0.0.0.0:9", "udp://[::]:9"])
def test_an_address_beyond_loopback_needs_a_passphrase_or_plain(url):
    with pytest.raises(sc.NetworkError, match="passphrase"):
        resolve(url, may_leave=False)
    assert resolve(url, may_leave=True).endpoint[1] == 9


def test_tcp_drops_what_a_stuck_peer_will_not_take():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        with closing(dial(resolve(f"tcp://127.0.0.1:{server.getsockname()[1]}", False))) as port:
            for _ in range(5000):
                port.send([bytes(200)])
            peer, _ = server.accept()
        with peer, peer.makefile("rb") as file:
            assert 0 < len(file.read()) < 40_000


def test_idle_connections_cannot_crowd_a_tcp_sender_out():
    with closing(listen(resolve("tcp://127.0.0.1:0", False))) as server, ExitStack() as stack:
        client = stack.enter_context(closing(dial(resolve(server.url, False))))
        [(_, server.peer)] = wait_for(lambda: client.send([b"a"]) or server.receive(0.1))[:1]
        for _ in range(30):
            stack.enter_context(socket.create_connection(resolve(server.url, False).endpoint))
            server.receive(0.01)
        client.send([b"b"])
        assert wait_for(lambda: (b"b", server.peer) in server.receive(0.1), 5)
