"""The page of `streamcodec compare`, in Chromium."""

import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from support import noise

from streamcodec.measure.comparison.page import render_page
from streamcodec.measure.comparison.tracks import Figures, Track

RATE = 48_000
NAME = "</script><img id=planted src=x onerror=\"document.title='run'\"> $data &amp; é"
# Noise never repeats, so the output tells which track plays and from which sample.
SOUNDS = [noise(1, 2, seed=seed) for seed in range(3)]
TRACKS = [
    Track(Figures(NAME, NAME, 48.0, True, 12.3, -40.0, 7.0, 6.0, None), SOUNDS[1]),
    Track(Figures("MP3", NAME, 60.0, False, None, -30.0, 5.0, 4.0, None), SOUNDS[2]),
]
START = 1440  # the frames by which the player starts ahead of the clock

# The page's own audio graph, rendered to memory, with clicks at given times on its clock.
OFFLINE = """
window.AudioContext = function ({ sampleRate }) {
  const context = new OfflineAudioContext(2, 2 * sampleRate, sampleRate);
  const resume = context.resume.bind(context);
  context.resume = () => {};
  window.render = async (clicks) => {
    for (const [seconds, selector] of clicks) {
      context.suspend(seconds).then(() => (document.querySelector(selector).click(), resume()));
    }
    const samples = (await context.startRendering()).getChannelData(1);
    return samples.join(" ");
  };
  return context;
};
"""
# X is B, A, B, A and so on.
COIN = "let draws = 0; crypto.getRandomValues = (bytes) => bytes.fill(++draws);"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs: apt install chromium")
    flags = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "page.html"
    path.write_text(render_page(NAME, 0, SOUNDS[0], TRACKS), "utf-8")
    return path.as_uri()


@pytest.fixture
def visit(browser, url):
    """Opens the page, which must then raise no error and ask for nothing but itself."""
    page = browser.new_page(offline=True)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url != url and faults.append(request.url))

    def open_page(script=""):
        page.add_init_script(script)
        page.goto(url)
        page.wait_for_selector("#play:enabled")
        return page

    yield open_page
    page.close()
    assert not faults


def row(index):
    return ["tbody tr", "tbody + tbody tr", "tbody + tbody tr + tr"][index]


def render(page, *clicks):
    return np.array(page.evaluate("clicks => render(clicks)", clicks).split(), float)


def assert_plays(heard, sound, from_s, to_s):
    frames = np.arange(round(from_s * RATE), round(to_s * RATE))
    assert np.abs(heard[frames] - sound[:, 1].take(frames - START, mode="wrap")).max() < 2e-4


def test_it_shows_figures_and_pictures_and_names_stay_text(visit):
    page = visit()
    assert page.title() == f"{NAME}: streamcodec compare"
    assert page.text_content("h1") == NAME
    assert page.locator("#planted").count() == 0
    cells = page.locator(f"{row(1)} >> nth=0").locator("th label, td").all_text_contents()
    assert cells == [f" {NAME}", "48.0", "7.00", "6.00", "12.3", "-40.0"]
    assert page.locator(".unmatched:visible").count() == 1
    pictures = "images => Promise.all(images.map(i => i.decode().then(() => i.src)))"
    first = page.locator(".plot img").evaluate_all(pictures)
    page.keyboard.press("ArrowDown")
    second = page.locator(".plot img").evaluate_all(pictures)
    assert first[0] == second[0]
    assert len({*first, *second}) == 5
    curves = page.locator(".plot path").evaluate_all("all => all.map(p => p.getAttribute('d'))")
    assert [curve.count(" ") for curve in curves] == [RATE // 2048] * 4
    # The last is MP3's MSE, drawn downwards: two independent noises of -20 dBFS.
    assert float(curves[-1].split()[-1]) == pytest.approx(17, abs=0.5)


def test_it_plays_on_the_real_clock_and_a_drag_loops(visit):
    page = visit()
    box = page.locator("#original").bounding_box()
    page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.9 * box["width"], box["y"] + 10)
    page.mouse.up()
    expect(page.locator("#clock")).to_have_text("0.5 s")
    expect(page.locator("#whole")).to_be_visible()
    page.keyboard.press("Space")
    expect(page.locator("#clock")).not_to_have_text("0.5 s", timeout=45_000)
    page.get_by_role("button", name="Pause").click()
    assert 0.5 <= float(page.text_content("#clock").split()[0]) <= 0.9


def test_switching_is_instant_and_keeps_the_place_to_the_sample(visit):
    clicks = (0, "#play"), (0.4, row(0)), (0.8, row(2)), (1.6, "#error-only")
    heard = render(visit(OFFLINE), *clicks)
    assert_plays(heard, SOUNDS[1], 0.03, 0.4)
    assert_plays(heard, SOUNDS[0], 0.42, 0.8)
    assert_plays(heard, SOUNDS[2], 0.82, 1.6)  # across the end of the loop
    assert_plays(heard, SOUNDS[2] - SOUNDS[0], 1.62, 2)


def test_x_is_the_drawn_track_and_the_switch_to_it_gives_nothing_away(visit):
    clicks = (0, "#abx-start"), (0.4, "#hear-x"), (0.8, "#say-b"), (1.2, "#hear-x")
    heard = render(visit(OFFLINE + COIN), *clicks)
    assert_plays(heard, SOUNDS[0], 0.1, 0.4)
    assert_plays(heard, SOUNDS[1], 0.46, 0.8)
    assert_plays(heard, SOUNDS[0], 1.26, 2)
    for switch_s in (0.4, 1.2):  # from A to B, and from A to A
        assert np.abs(heard[round((switch_s + 0.02) * RATE) :][:400]).max() < 1e-3


def test_the_blind_test_hides_x_and_scores_at_the_end(visit):
    page = visit(OFFLINE + COIN)
    page.select_option("#abx-trials", "8")
    for answers, result in {
        "babababb": "7 of 8 right. Guessing does as well with p = 0.035. You can tell",
        "aaaaaaaa": "4 of 8 right. Guessing does as well with p = 0.64. That does not show",
    }.items():
        page.click("#abx-start")
        assert page.is_disabled("#say-a")
        looks = set()
        for number, answer in enumerate(answers, 1):
            page.keyboard.press("x")
            looks.add(page.inner_html("main > div").replace(f"Trial {number} of 8", ""))
            page.dispatch_event(f"#say-{answer}", "click")
        assert len(looks) == 1
        assert page.text_content("#abx-status").startswith(result)
