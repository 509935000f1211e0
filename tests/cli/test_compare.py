import json
import os
import threading

import numpy as np
import pytest
import soundfile
import torch
from support import lag_and_likeness, recording

from streamcodec.cli import main
from streamcodec.measure.comparison.excerpt import read_excerpt
from streamcodec.measure.comparison.matching import is_matched, match_rate, mp3_at, opus_at
from streamcodec.measure.comparison.tracks import Comparison
from streamcodec.measure.roundtrip import RoundTrip, round_trip


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("in.wav", recording(2), 48_000, "FLOAT")
    return tmp_path


@pytest.fixture
def compare(capsys):
    def run(*args):
        assert main(["compare", *args, "--json"]) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    threads = torch.get_num_threads()
    yield run
    torch.set_num_threads(threads)  # ViSQOL starts numba's OpenMP pool, which changes the count


def test_each_group_is_brought_to_the_real_bitrate_of_its_first(compare, folder):
    rows = compare("in.wav", "--seconds", "1", "--no-visqol", "--beside", "thesis-low", "lowdelay")
    assert [(row["group"], row["codec"]) for row in rows] == [
        *(("standard", codec) for codec in ("standard", "lowdelay", "Opus", "MP3")),
        *(("thesis-low", codec) for codec in ("thesis-low", "Opus", "MP3")),
    ]
    kbps = {row["codec"]: row["payload_kbps"] for row in rows}
    assert kbps["standard"] == pytest.approx(round_trip(recording(), 48_000, "standard").kbps, 1e-4)
    for row in rows:
        assert row["matched"] == (abs(row["payload_kbps"] / kbps[row["group"]] - 1) <= 0.03)
        assert row["payload_kbps"] == pytest.approx(kbps[row["group"]], rel=0.06)
        assert row["snr_db"] > 8
    assert (folder / "in-compare.html").stat().st_size > 100_000


def test_a_silent_channel_is_left_out_of_visqol(compare):
    soundfile.write("left.flac", recording(1, 2, 44_100) * [1, 0], 44_100)
    for row in compare("left.flac", "--beside"):
        assert 3 < row["visqol"] < 5
        assert row["mid_side"] > 3


def test_audio_too_quiet_for_an_snr_still_gets_its_page(capsys):
    soundfile.write("quiet.wav", recording() * 1e-4, 48_000, "FLOAT")
    assert main(["compare", "quiet.wav", "--no-visqol", "--beside"]) == 0
    assert [line.split()[1] for line in capsys.readouterr().out.splitlines()[1:]] == ["-"] * 3


def test_a_model_that_cannot_go_so_low_is_left_out_by_default():
    assert len(Comparison(recording(), bitrate=16_000)) == len(Comparison(recording())) - 1


@pytest.mark.parametrize(("peer", "kbps"), [(opus_at, 20), (mp3_at, 20), (mp3_at, 100)])
def test_peers_are_matched_and_lined_up(peer, kbps):
    audio = recording(2)[1:]
    result = peer(audio, kbps)
    assert is_matched(result, kbps)
    assert result.audio.shape == audio.shape
    assert lag_and_likeness(audio, result.audio)[0] == 0


def test_mp3_reaches_a_high_bitrate_on_easy_audio():
    assert is_matched(mp3_at(np.pad(recording(0.5), ((0, 72_000), (0, 0))), 260), 260)


@pytest.mark.parametrize(("wanted", "reached"), [(50, 50), (5, 25), (500, 160)])
def test_matching_corrects_an_overshoot_and_stops_at_the_ends(wanted, reached):
    result = match_rate(lambda asked: RoundTrip(np.zeros(0), 1.5 * asked + 10), wanted, 10, 100)
    assert result.kbps == pytest.approx(reached, rel=0.01)


def test_an_excerpt_is_the_same_from_a_file_and_from_a_pipe(folder):
    os.mkfifo(pipe := folder / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=[(folder / "in.wav").read_bytes()])
    writer.start()
    for source in (pipe, folder / "in.wav"):
        assert np.array_equal(read_excerpt(source, 0.5, 10), recording(2)[24_000:])
    writer.join()


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("in.wav --seconds 21", "1 to 20 s"),
        ("in.wav --seconds nan", "1 to 20 s"),
        ("in.wav --start -1", "starts at 0"),
        ("in.wav --start 1.5", "less than 1 s"),
        ("in.wav --start 99", "less than 1 s"),
        ("in.wav --bitrate 16k --beside lowdelay", "lowdelay takes"),
        ("in.wav --model thesis-low --bitrate 48k --beside", "no rate control"),
        ("in.wav --beside nothing", "no model 'nothing'"),
        ("in.wav --beside 1 2 3 4 5 6 7 8", "at most 8 models"),
        ("in.wav --out nowhere/page.html", "nowhere"),
        ("missing.wav", "missing.wav"),
        ("page.html", "as audio"),
        ("silent.wav", "is silent"),
        ("three.wav", "3 channels"),
        ("nan.wav", "NaN"),
    ],
)
def test_bad_input_is_named_and_costs_no_page(args, cause, folder, capsys):
    for name, channels, value in (("silent", 1, 0), ("three", 3, 0.1), ("nan", 1, np.nan)):
        soundfile.write(f"{name}.wav", np.full((8000, channels), value, "f"), 8000, "FLOAT")
    (folder / "page.html").write_text("an earlier page")
    before = set(folder.iterdir())
    assert main(["compare", "--out", "page.html", *args.split()]) == 1
    assert cause in capsys.readouterr().err
    assert (folder / "page.html").read_text() == "an earlier page"
    assert set(folder.iterdir()) == before


def test_the_page_cannot_be_written_over_a_recording(capsys):
    with pytest.raises(SystemExit):
        main(["compare", "in.wav", "--out", "in.wav"])
    assert "not the name of an .html file" in capsys.readouterr().err
