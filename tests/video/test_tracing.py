"""Reading marks from edited videos, with their times, and the residual's course over time."""

import json
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import stego
from stego.formats.mark.v2.format import mark_frame, pattern_of
from stego.formats.mark.v2.known_marks import KnownMarks
from stego.formats.mark.v2.origin import BindingCheck
from stego.formats.mark.v2.tuning import Tuning
from stego.formats.mark.v2.video import timeline
from stego.formats.mark.v2.video.tracks import Trail
from stego.lab.evaluation.videos import attacked, excerpt_starts, steps_of
from stego.secrets import Mark
from stego.video.source import Video

from helpers import after, photo, psnr
from kept_containers import KEPT, VIDEOS
from video_files import RATE, images_of, pan, write_clip

KEY, SIZE = "clé", (480, 270)
A, B, C = "client-012345678", "client-012345679", "C-3"
TABLE = [f"client-{number:09}" for number in range(12_345_000, 12_346_000)]


@pytest.fixture(scope="module")
def copies(made_once):
    """A pan of twelve seconds as plain.mp4, and a copy that is named after each mark."""

    def make(folder):
        folder.mkdir()
        clip = write_clip(folder / "plain.mp4", images=pan(12 * RATE, SIZE))
        for mark in (A, B, C):
            stego.hide_video(clip, folder / f"{mark}.mp4", mark, KEY)

    return made_once("video-copies", make)


def part(copies, name, start, end):
    return images_of(copies / f"{name}.mp4")[round(start * RATE) : round(end * RATE)]


def parts_in(images, crf=23, **options):
    found = stego.reveal_video(write_clip("leak.mp4", images=images, crf=crf), KEY, **options)
    return [(each.secret, each.start, each.end) for each in found]


def about(*parts):
    return [(mark, *(pytest.approx(x, abs=1) for x in times)) for mark, *times in parts]


@pytest.mark.parametrize("name", VIDEOS)
def test_a_kept_video_is_read(name):
    key, mark = VIDEOS[name]
    assert [each.secret for each in stego.reveal_video(KEPT / name, key)] == [mark]


def test_the_command_gives_the_mark_alone_and_its_times_apart(cli):
    name, (key, mark) = next(iter(VIDEOS.items()))
    status, out, err = cli("reveal", KEPT / name, "--key", key, "--json", "found.json")
    assert (status, out, "is read from 0.0 s to 1.0 s" in err) == (0, mark, True)
    [[found]] = (each["secrets"] for each in json.loads(Path("found.json").read_text())["files"])
    times = {"start": 0, "end": 1, "origin": None, "p_value": None, "box": None, "changed": []}
    assert found == {"kind": "mark", "model": "mark-2", "text": mark, **times}
    assert cli("reveal", KEPT / name, "--key", "another").status == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "spec",
    [
        *("h264:30", "h265:30", "vp9:36", "resize:0.67+h264:23", "crop:0.5+h264:23"),
        *("fps:24+h264:26", "flip+h264:23", "turn:90+h264:23", "page:1:960x540+h264:23"),
    ],
)
def test_five_seconds_are_read_after(copies, tmp_path, spec):
    leak = attacked(Video(copies / f"{A}.mp4"), 3.3, steps_of(spec), 0, tmp_path)
    assert [(x.secret, x.start, x.end) for x in stego.reveal_video(leak.path, KEY)] == about(
        (A, 0, 5)
    )


@pytest.mark.slow
def test_a_screenshot_is_read_as_a_photo_and_is_never_called_copied(copies):
    for image in images_of(copies / f"{A}.mp4")[::17]:
        assert [(x.secret, x.origin) for x in stego.reveal_all(image, KEY)] == [(A, "unsure")]


def test_a_frames_chips_say_that_it_is_unbound_however_much_else_accuses_it(monkeypatch):
    """The other tests for a copied mark pass by chance in about one frame of a hundred."""
    name, (key, mark) = next(iter(VIDEOS.items()))
    screenshot = images_of(KEPT / name)[0]
    monkeypatch.setattr(BindingCheck, "_describe_some_picture", lambda *_: True)
    assert [(x.secret, x.origin) for x in stego.reveal_all(screenshot, key)] == [(mark, "unsure")]
    monkeypatch.setattr("stego.formats.mark.v2.origin.TUNING", Tuning(min_unbound_likeness=9))
    with pytest.raises(stego.Copied):
        stego.reveal(screenshot, key)


@pytest.mark.slow
def test_a_video_of_several_copies_gives_each_mark_with_its_times(copies, cli):
    cuts = [(A, 0, 6.3), (B, 6.3, 11.3), ("plain", 0, 7), (C, 2, 7), (A, 7, 12)]
    images = [image for each in cuts for image in part(copies, *each)]
    assert parts_in(images) == about((A, 0, 6.3), (B, 6.3, 11.3), (C, 18.3, 23.3), (A, 23.3, 28.3))
    assert cli("reveal", "leak.mp4", "--key", KEY).out == f"{A}\n{B}\n{C}\n"


@pytest.mark.slow
def test_streams_that_were_joined_end_to_end_are_read_one_after_the_other(copies):
    streams = (write_clip("part.ts", images=part(copies, x, 0, 5)).read_bytes() for x in (A, B))
    Path("leak.ts").write_bytes(b"".join(streams))
    with warnings.catch_warnings(action="ignore"):  # The joint counts as damage.
        found = stego.reveal_video("leak.ts", KEY)
    assert [(x.secret, x.start, x.end) for x in found] == about((A, 0, 5), (B, 5, 10))


@pytest.mark.slow
def test_a_part_that_was_cropped_is_found_among_others(copies):
    cropped = (x.crop((60, 30, 420, 232)).resize(SIZE) for x in part(copies, B, 0, 5))
    images = [*part(copies, A, 0, 9), *cropped, *part(copies, A, 6, 12)]
    assert parts_in(images) == about((A, 0, 9), (B, 9, 14), (A, 14, 20))


@pytest.mark.slow
def test_a_long_gap_parts_a_mark_and_a_short_one_does_not(copies):
    start, end = part(copies, A, 0, 5), part(copies, A, 7, 12)
    assert parts_in([*start, *part(copies, "plain", 5, 7), *end]) == about((A, 0, 12))
    assert parts_in([*start, *part(copies, "plain", 0, 8), *end]) == about((A, 0, 5), (A, 13, 18))


@pytest.mark.slow
def test_two_copies_that_were_averaged_are_both_named(copies):
    blends = map(Image.blend, part(copies, A, 0, 5), part(copies, B, 0, 5), [0.5] * 50)
    assert sorted(parts_in(list(blends), among=TABLE)) == about((A, 0, 5), (B, 0, 5))


@pytest.mark.slow
def test_a_mark_that_is_too_faint_to_decode_is_named(copies):
    pairs = zip(part(copies, "plain", 0, 5), part(copies, A, 0, 5), strict=True)
    noise = np.random.default_rng(0).normal(0, 9, (SIZE[1] // 3, SIZE[0] // 3)).astype("f")
    noise = np.asarray(Image.fromarray(noise).resize(SIZE))[..., None]
    faint = [(0.7 * np.asarray(x) + 0.3 * np.asarray(y) + noise).clip(0, 255) for x, y in pairs]
    assert parts_in([Image.fromarray(x.astype(np.uint8)) for x in faint]) == []
    [found] = stego.reveal_video("leak.mp4", KEY, among=TABLE)
    assert (found.secret, found.p_value < 1e-6) == (A, True)


@pytest.mark.slow
def test_nothing_is_found_without_a_mark_or_its_key(copies):
    others = [mark for mark in TABLE if mark != A]
    assert stego.reveal_video(copies / "plain.mp4", KEY, among=TABLE) == []
    assert stego.reveal_video(copies / f"{A}.mp4") == []
    [found] = stego.reveal_video(copies / f"{A}.mp4", KEY, among=others, thorough=True)
    assert (found.secret, found.p_value, found.start, found.end) == (A, None, 0, 12)


@pytest.mark.slow
def test_a_leak_that_is_cut_short_is_read_as_far_as_it_goes(copies):
    content = (copies / f"{A}.mp4").read_bytes()
    Path("leak.mp4").write_bytes(content[: len(content) // 2])
    with pytest.warns(UserWarning, match="cut short"):
        [found] = stego.reveal_video("leak.mp4", KEY)
    assert (found.secret, found.start, 3 < found.end < 8) == (A, 0, True)


@pytest.mark.slow
def test_memory_does_not_grow_with_a_videos_length():
    peaks = []
    for seconds in (10, 10, 100):
        clip = write_clip("clip.mp4", images=pan(2 * seconds), times=range(0, 1000 * seconds, 500))
        tracemalloc.start()
        stego.hide_video(clip, "marked.mp4", A, KEY, force=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_a_repeated_exposure_is_no_further_evidence():
    """An encoder repeats a still scene with its errors, which must not add up to a name."""
    pattern, random = pattern_of(KEY), np.random.default_rng(0)
    frame = mark_frame(pattern.keys, A)
    noise = random.normal(size=frame.form.codeword_bits)
    table = KnownMarks(pattern, [A, B])

    def p_values(z_score, count):
        trail = Trail(frame.form)
        for number in range(count):
            trail.add(number, noise + z_score / len(noise) ** 0.5 * (2.0 * frame.codeword - 1), 0)
        marks = timeline.marks_in(pattern, [trail], list(range(count)), count / 4, table)
        return [mark.sighting.p_value for mark in marks]

    assert p_values(3, 400) == []
    [once], [often] = p_values(9, 1), p_values(9, 400)
    assert often == pytest.approx(once, rel=0.01)


def residuals_of(images, strength="normal"):
    scheme = stego.load("mark").scheme
    writer = scheme.video_writer(images[0].size, [Mark(A)], strength, KEY)
    residuals = []
    for number, image in enumerate(images):
        new = writer.residuals(np.asarray(image.convert("L").resize(writer.view)), number / 25)
        residuals.append(new[0] if new else residuals[-1])
    return residuals


def test_the_residual_stands_still_where_the_picture_does():
    random, scene = np.random.default_rng(0), np.asarray(photo(3, (320, 192)), float)
    images = []
    for number in range(12):
        pixels = scene + random.normal(0, 0.7, (192, 320, 1))
        pixels[20:50, 4 * number : 4 * number + 30] = 255
        images.append(Image.fromarray(pixels.clip(0, 255).round().astype(np.uint8)))
    first, *_, last = residuals_of(images, strength=44)
    assert np.array_equal(first[80:], last[80:])
    assert np.abs(first - last)[20:50, :80].mean() > 0.3


def test_the_residual_follows_a_cut_at_once():
    before, after_cut = photo(3, (320, 192)), ImageOps.invert(photo(8, (320, 192)))
    *_, at_cut = residuals_of([before, before, after_cut])
    [fresh] = residuals_of([after_cut])
    assert (at_cut - fresh).std() < 0.1 * fresh.std()


def test_motion_raises_the_strength_without_a_jump():
    levels = 20 * np.log10([each.std() for each in residuals_of(list(pan(30, step=6)))])
    assert levels[-1] - levels[0] > 2
    assert np.abs(np.diff(levels)).max() < 0.7


@pytest.mark.parametrize("kind", ["h264", "h265"])
@pytest.mark.parametrize("size", [(9, 8), (131, 97)])
def test_a_video_codec_is_an_attack_on_a_photo(kind, size):
    image = photo(3, size)
    mild, harsh = (psnr(after(f"{kind}:{crf}", image), image) for crf in (5, 45))
    assert mild > harsh + 3 > 15


@pytest.mark.parametrize(
    ("seconds", "starts"), [(2, [0]), (7, [0]), (9, [0, 4]), (65, [0, 30, 60])]
)
def test_excerpts_are_spread_over_a_clip(seconds, starts):
    assert excerpt_starts(seconds) == starts


@pytest.mark.slow
def test_evaluate_scores_videos(cli):
    Path("clips").mkdir()
    write_clip("clips/a.mp4", 2)
    flags = "--attack", "none", "h264:51", "--keyed", "--json", "scores.json"
    status, out, _ = cli("evaluate", "--videos", "clips", *flags)
    result = json.loads(Path("scores.json").read_text())["videos"]["mark"]
    assert (status, result["exact"], result["wrong_marks"]) == (0, {"none": 1, "h264:51": 0}, 0)
    [clip] = result["clips"]
    assert 36 < clip["psnr"] < clip["unmarked_psnr"] - 1
    assert 85 < clip["vmaf"] < clip["unmarked_vmaf"] <= 100
    assert f"{clip['vmaf']:.1f}" in out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--attack fps:0", "with a rate from 1 to 240"),
        ("--attack vp9:64", "from 0 to 63"),
        ("--attack h264:20..30", "at one CRF"),
        ("--attack dropout:0.5", "for photos only"),
        ("--tamper", "--tamper is for images"),
        ("--payload-bits 12", "whole bytes"),
        ("--checkpoint picture", "for photos only"),
        ("--json a.mp4 --force", "one of this command's own files"),
    ],
)
def test_evaluate_refuses_what_it_cannot_do_with_a_video(refused, flags, cause):
    assert cause in refused("evaluate", "--videos", write_clip("a.mp4", 0.2), *flags.split())
