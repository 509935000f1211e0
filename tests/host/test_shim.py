"""The Codec plugin and its real worker, in a host whose clock the tests own."""

import os
import signal
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest
from host.rig import LATENCY, blocks, delayed, expected, servers, shared_memory, state, workers
from numpy.testing import assert_array_equal
from support import recording, snr_db, wait_for

from streamcodec.host import CodecProcessor, tables
from streamcodec.host.plugins import Plugin, Role, Status

MONO, STEREO = Plugin(Role.CODEC, 1), Plugin(Role.CODEC, 2)
SILENCE = np.zeros((60_000, 1), np.float32)


def test_a_render_is_exact_in_blocks_of_any_size_and_again_after_a_reset(host):
    audio, plugin = recording(0.4, 2), host.load(STEREO)
    wanted = expected(audio)
    for sizes in [1], [64], [1000], [8192], [20_000], [0, 1, 513, 4097, 31]:
        assert_array_equal(plugin.render(audio, sizes), wanted)
        assert (plugin.latency, plugin.status) == (LATENCY, Status.RUNNING)
        plugin.activate()


def test_a_render_is_exact_beyond_the_length_of_the_ring(host):
    audio = recording(1.6)
    assert_array_equal(host.load(MONO).render(audio, [3000]), expected(audio))


@pytest.mark.parametrize(("rate", "most"), [(44_100, LATENCY), (96_000, 6400), (192_000, 12_800)])
def test_other_rates_are_exact_at_the_reported_latency(host, rate, most):
    audio, plugin = recording(0.3, 1, rate), host.load(MONO, rate)
    heard = plugin.render(audio, [8192, 5])
    assert_array_equal(heard, expected(audio, rate, plugin.latency))
    assert plugin.latency <= most


def test_a_rate_that_the_codec_lacks_is_refused(host):
    assert host.load(MONO, 384_000) is None


def test_automation_renders_as_in_python(host):
    audio, plugin, processor = recording(0.512), host.load(MONO), CodecProcessor(device="cpu")
    processor.prepare(48_000, 1)
    heard, wanted = [], []
    steps = [(48, 0, 0), (12, 0, 0), (256, 40, 0), (64, 0, 1), (64, 0, 0), (32, 0, 0)]
    for block, (kbps, loss, bypass) in zip(blocks(audio, [4096]), steps, strict=True):
        plugin.set(bitrate=kbps, loss=loss, bypass=bypass)
        processor.bitrate, processor.loss_percent, processor.bypass = 1000 * kbps, loss, bypass
        heard.append(plugin.render(block, [100]))
        wanted.append(processor.process(block))
    assert_array_equal(np.concatenate(heard), delayed(np.concatenate(wanted), 1024))


@pytest.mark.parametrize(
    ("value", "controls"),
    [
        (np.nan, {}),
        (-5, {}),
        (1, {"bitrate": 12_000, "loss_percent": 1}),
        (np.inf, {"bitrate": 256_000, "loss_percent": 100}),
    ],
)
def test_controls_out_of_range_are_brought_into_it(host, value, controls):
    audio, plugin = recording(0.15), host.load(MONO)
    plugin.set(bitrate=value, loss=value)
    assert_array_equal(plugin.render(audio), expected(audio, **controls))
    assert plugin.status == Status.RUNNING


def test_four_instances_do_not_touch_each_other(host):
    plugins, audio = [host.load(MONO) for _ in range(4)], recording(0.3, 4)
    heard = [
        np.hstack([plugin.run(block[:, [n]]) for n, plugin in enumerate(plugins)])
        for block in blocks(audio, [256])
    ]
    wanted = np.hstack([expected(audio[:, [n]]) for n in range(4)])
    assert_array_equal(np.concatenate(heard), wanted)


@pytest.mark.parametrize("sizes", [[1], [64], [441], [512], [512, 3, 200]])
def test_a_live_host_gets_exact_audio_with_no_wait(host, sizes):
    audio = recording(0.15)
    assert_array_equal(host.load(MONO).play(audio, sizes), expected(audio))
    assert host.waited_s.value == 0


@pytest.mark.parametrize("size", [16, 512, 1024])
def test_a_stuck_worker_does_not_hold_a_live_host_up(host, size):
    audio, plugin = recording(1.2), host.load(MONO)
    with plugin.worker_stopped():
        stuck = plugin.play(audio[:12_288], [size])
        assert plugin.status == Status.LATE
    wait_for(lambda: state(plugin.worker) == "S")
    freed = plugin.play(audio[12_288:])
    assert (host.waited_s.value, plugin.status) == (0, Status.RUNNING)
    assert_array_equal(stuck, delayed(audio, LATENCY)[:12_288])
    assert_array_equal(freed, expected(audio)[12_288:])


@pytest.mark.parametrize(
    ("size", "speed", "offline"),
    [(1, 10, 0), (512, 2, 0), (2048, 1, 0), (512, 0.3, 0), (512, 1, 1)],
    ids=["fast", "just ahead", "long blocks", "slower than the clock", "says so"],
)
def test_an_offline_host_waits_for_a_stuck_worker_but_only_once(host, size, speed, offline):
    plugin = host.load(MONO)
    plugin.set(offline=offline)
    with plugin.worker_stopped():
        plugin.play(SILENCE[:10_000], [size], speed)
    assert host.waited_s.value == pytest.approx(30, abs=0.01)


def test_a_live_host_that_catches_up_after_a_stall_waits_no_longer_than_its_lead(host):
    plugin = host.load(MONO)
    plugin.play(SILENCE)
    host.now_s.value += 0.3
    with plugin.worker_stopped():
        plugin.play(SILENCE[:4800], speed=100)
    assert 0 < host.waited_s.value < 0.1


def test_a_real_time_thread_waits_no_longer_than_its_long_block_lasts(host):
    plugin, host.realtime.value = host.load(MONO), True
    with plugin.worker_stopped():
        plugin.play(SILENCE[:19_200], [4800])
    assert host.waited_s.value == pytest.approx(0.1, abs=0.001)


def test_a_host_is_live_again_as_soon_as_it_says_so(host):
    plugin = host.load(MONO)
    plugin.set(offline=1)
    plugin.render(SILENCE[:24_000])
    plugin.set(offline=0)
    with plugin.worker_stopped():
        plugin.play(SILENCE[:10_000])
    assert (host.waited_s.value, plugin.status) == (0, Status.LATE)


def test_one_instances_wait_does_not_make_a_render_look_live_to_another(host):
    first, second = host.load(MONO), host.load(MONO)
    host.runs_out.value = True
    with first.worker_stopped(), second.worker_stopped():
        for _ in range(4):
            first.activate()
            first.run(SILENCE[:4096])
            second.run(SILENCE[:1024])
    assert host.waited_s.value == pytest.approx(5 * 30, abs=0.01)


def test_the_audio_callback_can_call_nothing_that_allocates_or_locks(compiler, tmp_path):
    (tmp_path / "constants.h").write_text(tables.constants())
    sources, joined = (tables.SHIM / "audio.c", tables.SHIM / "pace.c"), tmp_path / "callback.o"
    subprocess.run([*compiler, "-I", tmp_path, "-r", *sources, "-o", joined], check=True)
    lines = subprocess.check_output(["nm", "-u", joined], text=True).splitlines()
    harmless = {"memcpy", "memset", "memmove", "_GLOBAL_OFFSET_TABLE_", "__stack_chk_fail"}
    called = {line.split()[-1] for line in lines} - harmless
    assert called == {"clock_gettime", "sched_getscheduler", "syscall"}


def assert_codes_again(plugin):
    audio = recording(0.2)

    def is_exact():
        plugin.activate()
        return np.array_equal(plugin.render(audio), expected(audio))

    wait_for(is_exact)


def test_a_dead_worker_leaves_the_dry_signal_and_is_replaced(host):
    audio, plugin = recording(1.5), host.load(MONO)
    dry = delayed(audio, LATENCY)
    plugin.play(audio[:10_240])
    [server] = servers(os.getpid())
    os.kill(server, signal.SIGSTOP)  # no new worker for now
    try:
        os.kill(plugin.worker, signal.SIGKILL)
        wait_for(lambda: len(plugin.run(audio[:0])) or plugin.status == Status.RESTARTING)
        without = plugin.play(audio[10_240:20_480])
    finally:
        os.kill(server, signal.SIGCONT)
    assert_array_equal(without[2048:], dry[12_288:20_480])
    assert (host.waited_s.value, plugin.status) == (0, Status.RESTARTING)

    after = plugin.render(audio[20_480:], [8192])[8192:]
    assert plugin.status == Status.RUNNING
    assert 10 < snr_db(dry[28_672:], after) < 60


def test_a_hung_worker_is_replaced(host):
    plugin = host.load(MONO)
    with plugin.worker_stopped():
        host.quick_ticks.value = True
        wait_for(lambda: state(plugin.worker) == "Z")
        host.quick_ticks.value = False
    assert_codes_again(plugin)


def test_a_dead_server_is_replaced(host):
    plugin = host.load(MONO)
    [server] = servers(os.getpid())
    os.killpg(server, signal.SIGKILL)
    assert_codes_again(plugin)


def test_the_memory_is_private_and_goes_with_the_worker_when_the_plugin_is_removed(host):
    plugin = host.load(MONO)
    [memory] = shared_memory(os.getpid())
    assert stat.S_IMODE(memory.stat().st_mode) == 0o600
    assert memory.stat().st_nlink == 0
    plugin.close()
    wait_for(lambda: not workers(os.getpid()))
    for pid in os.getpid(), *servers(os.getpid()):
        assert not shared_memory(pid)
        assert "memfd:streamcodec" not in Path(f"/proc/{pid}/maps").read_text()
