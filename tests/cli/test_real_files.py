"""Files as ffmpeg and sox write them. Each equals its clean twin, or is refused with the cause."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import needs, noise, power_db, recording, snr_db, tone

from streamcodec.cli import main
from streamcodec.codec.audio_files import open_audio
from streamcodec.codec.audio_output import AudioOutput
from streamcodec.codec.info import StreamInfo
from streamcodec.errors import InputError
from streamcodec.models import IDENTITY_BYTES

# On the steps of 8 bits, so that every lossless format holds it exactly.
AUDIO = np.rint(recording(0.25, 2, 44_100) * 127) / 128
FFMPEG = "ffmpeg -nostdin -v error -i clean.wav"
SOX = "sox -V1 -D clean.wav"
SOX_NO_LENGTH = f"{SOX} -t raw - | sox -V1 -D -t raw -r 44100 -c 2 -b 16 -e signed -"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    needs("ffmpeg", "ffmpeg")
    needs("sox", "sox")
    monkeypatch.chdir(tmp_path)
    soundfile.write("clean.wav", AUDIO, 44_100, "PCM_16")


def shell(command):
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE).stdout


@contextmanager
def piped(path):
    with (
        subprocess.Popen(["cat", path], stdout=subprocess.PIPE, text=True) as cat,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(sys, "stdin", cat.stdout)
        yield "-"


def coded(name):
    assert main(["encode", name, "out.stc"]) == 0
    return Path("out.stc").read_bytes()


def refusal(name, capsys):
    assert main(["encode", name, "refused.stc"]) == 1
    assert not Path("refused.stc").exists()
    [line] = capsys.readouterr().err.splitlines()
    return line


def decoded(name):
    coded(name)
    assert main(["decode", "out.stc", "out.wav"]) == 0
    return soundfile.read("out.wav", always_2d=True)


def info(channels=1, rate=48_000):
    return StreamInfo(bytes(IDENTITY_BYTES), rate, channels, 1024)


@pytest.mark.parametrize(
    "command",
    [
        f"{SOX} -b 8 in.wav",
        f"{SOX} -b 24 in.wav",  # extensible
        f"{SOX} -b 32 in.wav",
        f"{SOX} -e float -b 32 in.wav",
        f"{SOX} -e float -b 64 in.wav",
        f"{SOX} -B in.wav",
        f"{SOX} in.aiff",
        f"{FFMPEG} -c:a pcm_s24le -write_bext 1 -metadata title=odd in.wav",
        f"{FFMPEG} -f wav - | cat > in.wav",
        f"{FFMPEG} -f aiff - | cat > in.aiff",
        f"{FFMPEG} -f au -c:a pcm_f32be - | cat > in.au",
        f"{SOX_NO_LENGTH} -t wav - | cat > in.wav",
    ],
)
def test_lossless_audio_equals_its_clean_twin_as_a_file_and_in_a_pipe(command):
    shell(command)
    name, clean = command.split()[-1], coded("clean.wav")
    assert coded(name) == clean
    with piped(name) as pipe:
        assert coded(pipe) == clean


@pytest.mark.parametrize(
    "command",
    [
        f"{FFMPEG} -rf64 always in.wav",
        f"{FFMPEG} in.caf",
        f"{SOX} -b 24 in.flac",
        f"{FFMPEG} -f flac - | cat > in.flac",
    ],
)
def test_what_needs_seeking_equals_its_twin_as_a_file_and_is_refused_in_a_pipe(command, capsys):
    shell(command)
    name = command.split()[-1]
    assert coded(name) == coded("clean.wav")
    with piped(name) as pipe:
        assert "give it as a file" in refusal(pipe, capsys)


def test_odd_chunks_and_large_tags_are_not_audio():
    def chunk(name, body):
        return name + len(body).to_bytes(4, "little") + body + bytes(len(body) % 2)

    wav, picture = Path("clean.wav").read_bytes(), np.random.default_rng(0).bytes(30_001)
    chunks = chunk(b"JUNK", b"odd"), wav[12:36], chunk(b"iXML", b"<a/>!"), wav[36:]
    tagged = chunk(b"RIFF", b"".join((b"WAVE", *chunks, chunk(b"id3 ", picture))))
    Path("in.wav").write_bytes(tagged)
    clean = coded("clean.wav")
    assert coded("in.wav") == clean
    with piped("in.wav") as pipe:
        assert coded(pipe) == clean
    shell(f"{FFMPEG} in.mp3")
    Path("tagged.mp3").write_bytes(Path("in.mp3").read_bytes() + b"APETAGEX" + picture)
    assert coded("tagged.mp3") == coded("in.mp3")


@pytest.mark.parametrize(
    "output", ["in.ogg", "in.opus", "in.mp3", "-q:a 2 in.mp3", "-f mp3 - | cat > in.mp3"]
)
def test_lossy_audio_has_the_length_and_the_place_that_a_player_gives_it(output):
    name = output.split()[-1]
    # ffmpeg cuts the end off a Vorbis file of one page.
    player = "sox -V1 {} -e float" if name == "in.ogg" else "ffmpeg -v error -i {} -c:a pcm_f32le"
    shell(f"{FFMPEG} {output} && {player.format(name)} twin.wav")
    (twin, rate), (audio, own_rate) = soundfile.read("twin.wav"), decoded(name)
    assert (audio.shape, own_rate) == (twin.shape, rate)
    assert snr_db(twin, audio) > 15
    with piped(name) as pipe:
        assert snr_db(twin, decoded(pipe)[0]) > 15


@pytest.mark.parametrize("rate", [8000, 11_025, 32_000, 96_000, 176_400, 192_000])
def test_each_usual_rate_comes_back(rate):
    shell(f"{SOX} -b 24 -r {rate} in.flac")
    twin, (audio, own_rate) = soundfile.read("in.flac")[0], decoded("in.flac")
    assert (audio.shape, own_rate) == (twin.shape, rate)
    assert snr_db(twin, audio) > 15


@pytest.mark.parametrize(
    ("layout", "channels", "ending"),
    [("5.1", 6, "flac"), ("5.1", 6, "ogg"), ("7.1", 8, "ogg")],
)
def test_surround_channels_keep_their_speakers(layout, channels, ending):
    pitches = 40 + 8 * np.arange(channels)  # low enough for the subwoofer's channel

    def pitches_in(audio):
        return list(4 * np.abs(np.fft.rfft(audio, 12_000, axis=0)).argmax(axis=0))

    soundfile.write("clean.wav", np.hstack([tone(hz, 0.25) for hz in pitches]), 48_000)
    shell(f"{FFMPEG} -af channelmap=channel_layout={layout} in.{ending}")
    assert pitches_in(decoded(f"in.{ending}")[0]) == list(pitches)
    assert main(["decode", "out.stc", f"out.{ending}"]) == 0
    played = np.frombuffer(shell(f"ffmpeg -v error -i out.{ending} -f f32le -"), "<f4")
    assert pitches_in(played.reshape(-1, channels)) == list(pitches)


@pytest.mark.parametrize("stem", ["Große Étude nº 1", "歌 'a' [b]", os.fsdecode(b"caf\xe9")])
def test_any_name_will_do(stem):
    Path(stem).mkdir()
    source, stream, target = (f"{stem}/{stem}{end}" for end in (".WAV", ".STC", " 2.AIF"))
    shutil.copy("clean.wav", source)
    assert main(["encode", source, stream]) == main(["decode", stream, target]) == 0
    assert snr_db(AUDIO, soundfile.read(os.fsencode(target))[0]) > 15


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{FFMPEG} in.m4a", "for other formats use `ffmpeg"),
        (f"{SOX} -r 384000 in.wav", "384000 Hz is outside"),
        (f"{SOX} -c 12 in.wav", "12 channels is outside"),
        (f"{SOX} -t flac - | head -c 3000 > in.flac", "cut short"),
        (f"{FFMPEG} -rf64 always -f wav - | cat > in.wav", "goes on past"),
        ("(head -c 40 clean.wav; head -c 4 /dev/zero; tail -c +45 clean.wav) > in.wav", "goes on"),
        (f"{FFMPEG} a.mp3 b.mp3 && cat a.mp3 b.mp3 > in.mp3", "goes on past"),
        (f"{FFMPEG} -q:a 9 a.ogg -q:a 9 b.ogg && cat a.ogg b.ogg > in.ogg", "goes on past"),
        (f"{FFMPEG} -af apad=pad_dur=3 -q:a 2 -f mp3 - | cat > in.mp3", "goes on past"),
    ],
)
def test_a_file_that_cannot_be_read_whole_is_refused(command, cause, capsys):
    shell(command)
    assert cause in refusal(command.split()[-1], capsys)


@pytest.mark.parametrize(
    ("name", "subtype"),
    [
        *(("a.wav", s) for s in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "ULAW", "ALAW")),
        *(("a.wav", s) for s in ("IMA_ADPCM", "MS_ADPCM")),
        ("a.flac", None),
        ("a.aiff", "PCM_16"),
        ("a.caf", "ALAC_16"),
    ],
)
def test_audio_beyond_full_scale_never_wraps_around(name, subtype):
    loud = tone(100, 0.25, level=3)
    AudioOutput(Path(name), subtype).write(info(), [loud])
    written = soundfile.read(name, len(loud), always_2d=True)[0]
    assert np.abs(written - loud.clip(-1, 1))[100:].max() < 0.5  # a wrap is 2


def test_a_minute_at_once_can_be_written_as_ogg():
    assert AudioOutput(Path("a.ogg")).write(info(), [np.zeros((2_880_000, 1), "f")]) == 2_880_000
    assert soundfile.info("a.ogg").frames == 2_880_000


def test_a_wav_file_stops_before_its_length_overflows(monkeypatch):
    monkeypatch.setattr("streamcodec.codec.audio_output._RIFF_MAX_BYTES", 100_000)
    with pytest.raises(InputError, match=r"end at 4 GB.*intact audio is in"):
        AudioOutput(Path("a.wav")).write(info(), [noise(10)])
    assert Path("a.wav").stat().st_size < 100_000 + (1 << 20)


def test_files_work_without_shared_descriptors_as_on_windows(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.delattr(os, "dup")
        AudioOutput(Path("a.flac")).write(info(2, 44_100), [AUDIO])
        with open_audio(Path("a.flac")) as file:
            audio = file.next_block(44_100)
    assert power_db(audio - AUDIO) < -120
