"""What `bench speed` reports hangs together. How fast anything is, is not a test's business."""

import json

import pytest

from streamcodec.cli import main

QUICK = ["bench", "speed", "--seconds", "0.05", "--streams", "2", "--device", "cpu"]


def test_every_figure_is_there_and_the_stages_add_up(capsys):
    assert main([*QUICK, "--model", "standard", "thesis-low", "--channels", "2", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert "logical cores" in report["hardware"]
    assert report["resident_mb"] > 10
    names = [(speed["codec"], speed["direction"]) for speed in report["speeds"]]
    assert names == [
        (c, d) for c in ("standard", "thesis-low", "libopus") for d in ("encode", "decode")
    ]
    for speed in report["speeds"][:4]:
        assert speed["p50_ms"] <= speed["p99_ms"] <= speed["max_ms"]
        assert speed["times_real_time"] == pytest.approx(1024 / 48 / speed["mean_ms"])
        assert sum(speed["stages_ms"].values()) == pytest.approx(speed["mean_ms"])
        assert min(speed["stages_ms"].values()) > 0
        assert {"transform", "CAE", "Huffman"} < set(speed["stages_ms"])
        assert speed["streams"] == pytest.approx(2 * 1024 / 48 / speed["batch_mean_ms"])
        assert speed["stream_kb"] > 8  # it holds a hop of stereo, at the least


def test_a_bitrate_picks_the_models_that_have_one_and_the_table_is_drawn(tmp_path, capsys):
    assert main([*QUICK, "--bitrate", "64k", "--plot", str(tmp_path / "speed.png")]) == 0
    table = capsys.readouterr().out
    assert "lowdelay decode" in table
    assert "thesis" not in table
    assert (tmp_path / "speed.png").read_bytes().startswith(b"\x89PNG")
    assert main([*QUICK, "--bitrate", "64k", "--model", "thesis-low"]) == 1
    assert "no rate control" in capsys.readouterr().err
