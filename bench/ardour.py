"""The plugins in headless Ardour, which is too heavy for the tests: python bench/ardour.py

It needs the package ardour, and leaves your own plugins and Ardour's settings alone.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import soundfile

from streamcodec.host.install import Places, install
from streamcodec.host.plugins import Role

LATENCY = 3072
EXPORT_FRAMES = 5 * 48_000
SCRIPT = """
local home = os.getenv("HOME")
AudioEngine:set_backend("None (Dummy)", "", ""):set_device_name("Silence")
local session = assert(create_session(home .. "/session", "check", 48000))
local bus = session:master_out()

local function add(kind, id)
    local plugin = ARDOUR.LuaAPI.new_plugin(session, id, ARDOUR.PluginType[kind], "")
    assert(not plugin:isnil(), "Ardour cannot load " .. id)
    assert(bus:add_processor_by_index(plugin, 0, nil, true) == 0)
    sleep(1)
    return plugin
end

for line in io.lines(home .. "/plugins") do
    local plugin = add(line:match("(%S+) (%S+)"))
    print("LATENCY", line, plugin:to_insert():signal_latency())
    bus:remove_processor(plugin, nil, false)
end

local codec = add("LV2", "urn:streamcodec:codec-stereo")
add("Lua", "SinGen")
for _, loss in ipairs({0, 100}) do
    ARDOUR.LuaAPI.set_processor_param(codec, 1, loss)
    sleep(1)
    local export = session:simple_export()
    export:set_name("loss" .. loss)
    export:set_folder(home)
    export:set_range(0, tonumber(os.getenv("EXPORT_FRAMES")))
    assert(export:set_preset("75969a1c-3133-4694-864b-a1fa50e43348")) -- WAV at the session's rate
    assert(export:check_outputs() and export:run_export())
end
close_session()
"""


def check(home: Path, lua: str) -> bool:
    plugins = install(Places.under(home))
    wanted = {f"LV2 {p.uri}": LATENCY if p.role is Role.CODEC else 0 for p in plugins}
    wanted |= {f"LADSPA {p.ladspa_id}": LATENCY for p in plugins if p.ladspa_id}
    (home / "plugins").write_text("\n".join(wanted))
    (home / "check.lua").write_text(SCRIPT)
    done = subprocess.run([lua, home / "check.lua"], capture_output=True, text=True, timeout=120)
    rows = [line.split() for line in done.stdout.splitlines() if line.startswith("LATENCY")]
    found = {f"{kind} {name}": int(frames) for _, kind, name, frames in rows}
    for name, frames in found.items():
        print(f"{name:<40} latency {frames}")
    exports = [list(home.glob(f"*loss{loss}.wav")) for loss in (0, 100)]
    if found != wanted or not all(exports):
        print(done.stdout, done.stderr, sep="\n")
        return False

    # With every packet lost, any sound is input that the plugin passed on in place of waiting.
    tone, lost = (soundfile.read(path)[0] for [path] in exports)
    quietest = min(abs(tone[n : n + 480]).max() for n in range(2 * LATENCY, len(tone), 480))
    print(f"export of a tone: {len(tone)} frames, whose quietest 10 ms peak at {quietest:.3f}")
    print(f"the same with 100% loss: a peak of {abs(lost).max():.6f}")
    return len(tone) == EXPORT_FRAMES and quietest > 0.05 and abs(lost).max() < 1e-3


def main() -> None:
    lua = next(filter(shutil.which, (f"ardour{major}-lua" for major in (9, 8, 7))), None)
    if not lua:
        sys.exit("no ardour7-lua or later: install the package ardour")
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(HOME=home, XDG_CONFIG_HOME=home, EXPORT_FRAMES=str(EXPORT_FRAMES))
        os.environ.update(LV2_PATH=f"{home}/lv2:/usr/lib/lv2", LADSPA_PATH=f"{home}/ladspa")
        sys.exit(0 if check(Path(home), lua) else "the plugins do not work in Ardour")


if __name__ == "__main__":
    main()
