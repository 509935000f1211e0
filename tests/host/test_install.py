"""streamcodec plugin install and uninstall."""

import shutil
import subprocess
import sys

import pytest
import soundfile
from host.rig import need
from support import recording

from streamcodec.cli import main
from streamcodec.host import install, tables
from streamcodec.host.plugins import all_plugins


def test_the_bundle_is_valid_and_has_a_plugin_for_each_entry(installed):
    need("lv2_validate", "sord_validate", "lv2ls")
    files = list(installed.glob("lv2/streamcodec.lv2/*.ttl"))
    # lv2_validate splits its arguments at spaces.
    command = ["lv2_validate", *(file.name for file in files)]
    assert "Found 0 errors" in subprocess.check_output(command, cwd=files[0].parent, text=True)
    names = subprocess.check_output(["lv2ls", "-n"], text=True).splitlines()
    assert {
        "streamcodec Codec (mono)",
        "streamcodec Send (stereo)",
        "streamcodec Send (mono): studio",
        'streamcodec Receive (stereo): Café "2"',
    } <= set(names)


def test_no_address_is_in_what_a_host_can_read(installed):
    files = install.Places.under(installed).files
    assert not any(b"127.0.0.1" in file.read_bytes() for file in files)


def test_uninstall_removes_its_own_files_from_the_usual_folders(
    prefix, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("HOME", str(tmp_path))
    for folder in "lv2", "ladspa":
        shutil.copytree(prefix / folder, tmp_path / f".{folder}")
    (other := tmp_path / ".ladspa/other.so").touch()
    assert main(["plugin", "uninstall"]) == 0
    assert sorted(tmp_path.glob(".*/*")) == [other]
    assert main(["plugin", "uninstall"]) == 0
    assert "nothing is installed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("broken", "message"),
    [("cc", "package gcc"), ("lv2/core/lv2.h", "lv2-dev"), ("ladspa.h", "ladspa-sdk")],
)
def test_what_is_missing_is_named_by_its_package(
    compiler, tmp_path, monkeypatch, capsys, broken, message
):
    if broken == "cc":
        monkeypatch.setenv("CC", str(tmp_path / broken))
    else:
        (tmp_path / broken).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / broken).write_text("#include <no-such-header.h>")
        monkeypatch.setenv("CFLAGS", f"-I{tmp_path}")
    assert main(["plugin", "install", "--prefix", str(tmp_path / "prefix")]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "prefix").exists()


@pytest.mark.parametrize("change", ["moved", "upgraded"])
def test_a_render_fails_if_python_has_changed_since_the_install(
    compiler, tmp_path, monkeypatch, change
):
    need("ffmpeg")
    if change == "moved":
        monkeypatch.setattr(tables, "PYTHON", (f"{sys.executable}-gone",))
    else:
        monkeypatch.setattr(tables, "shim_version", lambda: "older")
    library = install.build_library([*compiler, "-O0"], all_plugins({}), tmp_path)
    soundfile.write(tmp_path / "in.wav", recording(0.1), 48_000)
    command = ["ffmpeg", "-i", "in.wav", "-af", f"ladspa=./{library.name}:codec-mono", "out.wav"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode > 0
    assert "run streamcodec plugin install" in done.stderr
