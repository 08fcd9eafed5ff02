"""What a marked copy keeps of its video, and what is refused."""

import hashlib
import json
import os
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import stego
from stego.images.turns import TURNS
from stego.video import encoding, source
from stego.video.luma import LumaScaler, Painter, luma_plane
from stego.video.source import Video
from stego.videos import marking

from helpers import photo, psnr, python_without
from video_files import SIZE, flat, frames_of, images_of, packets_of, pan, write_clip

MARK, KEY = "client-012345678", "clé"
HIDE = "--mark", MARK, "--key", KEY
TAGS = {
    "title": "Rough cut",
    "copyright": "CC0",
    "creation_time": "2019-12-20T20:08:34.000000Z",
    "location": "+48.8567+002.3508/",
    "comment": "for the editor only",
    "description": "at 48.8567, 2.3508",
}


def marked(clip, name="marked.mp4", **options):
    stego.hide_video(clip, name, MARK, KEY, **options)
    assert [each.secret for each in stego.reveal_video(name, KEY)] == [MARK]
    return Path(name)


def tags_of(path):
    with av.open(str(path)) as file:
        return {name.lower(): text for name, text in file.metadata.items()}


@pytest.mark.parametrize(
    ("suffix", "sound", "copy"),
    [
        (".mp4", "aac", ".mp4"),
        (".mov", "pcm_s16le", ".mov"),
        (".mkv", "flac", ".mkv"),
        (".mp4", "aac", ".mkv"),
        pytest.param(".mkv", "libopus", ".webm", marks=pytest.mark.slow),
        pytest.param(".ts", "mp2", ".mkv", marks=pytest.mark.slow),
    ],
)
def test_sound_is_the_same_bytes_and_stays_in_step(suffix, sound, copy):
    clip = write_clip(f"clip{suffix}", sound=sound)
    before, after = (packets_of(x, "audio") for x in (clip, marked(clip, f"marked{copy}")))
    assert len(before) > 5
    assert [content for content, _ in after] == [content for content, _ in before]
    assert [time for _, time in after] == pytest.approx([time for _, time in before], abs=0.002)
    with av.open(f"marked{copy}") as file:
        assert file.streams.audio[0].language == "ita"


def test_subtitles_are_copied_and_a_format_that_cannot_hold_them_is_refused(refused):
    clip = write_clip("clip.mkv", subtitles=True)
    assert "cannot hold the subtitles" in refused("hide", clip, *HIDE, "-o", "marked.mp4")
    texts = packets_of(marked(clip, "marked.mkv"), "subtitle")
    assert texts == packets_of(clip, "subtitle") == [(b"Hello", 0.2), (b"Bye", 0.8)]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_variable_frame_rate_is_kept(suffix):
    times = [0, 33, 50, 400, 417, 1900, 1950, 2100]
    clip = write_clip(f"clip{suffix}", images=pan(len(times)), times=times)
    assert [round(1000 * x.time) for x in frames_of(marked(clip, f"marked{suffix}"))] == times


def test_frames_get_rising_times_whatever_the_file_says():
    clock = source._Clock(time_base=Fraction(1, 10_000), rate=Fraction(10))
    stored = [None, 1000, 1000, 500, None, 30_000, 0, 1000]
    assert list(map(clock.tick, stored)) == [0, 1000, 1010, 1020, 2020, 30_000, 31_000, 32_000]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_rotation_pixel_shape_and_colour_tags_are_kept(suffix):
    def set_up(_, stream):
        stream.set_display_rotation(-90)
        context = stream.codec_context
        context.sample_aspect_ratio = Fraction(4, 3)
        context.colorspace, context.color_primaries, context.color_trc = 6, 5, 1
        context.color_range = 2

    copy = marked(write_clip("clip.mp4", set_up=set_up), f"marked{suffix}")
    [frame, *_], video = frames_of(copy), Video(copy)
    tags = frame.colorspace, frame.color_primaries, frame.color_trc, frame.color_range
    assert (frame.rotation, tags, video.pixel_aspect) == (-90, (6, 5, 1, 2), Fraction(4, 3))
    assert (video.stored_size, video.size) == (SIZE, (216, 512))
    # A player's screenshot is upright, and has square pixels.
    screenshot = frame.to_image(width=512).transpose(Image.Transpose.ROTATE_270)
    assert stego.reveal(screenshot, KEY) == MARK


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_a_frame_is_turned_as_a_player_turns_it(degrees, is_mirrored):
    def set_up(_, stream):
        stream.set_display_rotation(degrees, hflip=is_mirrored)

    video = Video(write_clip("clip.mp4", images=pan(1, (64, 48)), set_up=set_up))
    shown = video.first_frame.to_image().convert("L").rotate(degrees, expand=True)
    shown = shown.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if is_mirrored else shown
    luma = LumaScaler(video.turn, video.size)(video.first_frame)
    assert np.abs(luma - np.asarray(shown, float)).mean() < 2


@pytest.mark.parametrize("turn", TURNS)
def test_a_residual_lands_where_it_was_drawn_and_zero_changes_nothing(turn):
    frame = av.VideoFrame.solid(64, 48, (120, 120, 120))
    luma, painter = luma_plane(frame).copy(), Painter(turn, frame)
    residual = np.zeros((64, 48) if turn.swaps_axes else (48, 64), np.float32)
    residual[:8, :16] = 255 / 219 * 5
    painter.load(residual)
    change = turn.of_array(painter.painted(luma) - luma, (0, 1))
    assert np.array_equal(change, 5 * (residual > 0))


def test_no_value_is_taken_beyond_black_or_white():
    painter = Painter(TURNS[0], av.VideoFrame(16, 16))
    luma = np.tile(np.array([0, 16, 18, 233, 235, 255, 100, 100], np.uint8), (16, 2))
    for change, expected in [(10, [10, 26, 28, 235, 235, 255]), (-10, [0, 16, 16, 223, 225, 245])]:
        painter.load(np.full((16, 16), change * 255 / 219, np.float32))
        assert painter.painted(luma)[0, :6].tolist() == expected


def test_only_luma_changes_and_a_psnr_is_met():
    clip = write_clip("clip.mp4")
    pairs = zip(frames_of(clip), frames_of(marked(clip, crf=0, strength=42)), strict=True)
    for before, after in ((x.to_ndarray().astype(float) for x in pair) for pair in pairs):
        assert np.array_equal(before[SIZE[1] :], after[SIZE[1] :])
        assert 41.7 < 20 * np.log10(219 / (after - before)[: SIZE[1]].std()) < 43.5


@pytest.mark.parametrize(
    ("name", "options", "kept"),
    [
        ("a.mp4", {"pixels": "yuv420p10le"}, "yuv420p10le"),
        ("a.mp4", {"pixels": "yuv444p", "images": list(pan(5, (323, 181)))}, "yuv444p"),
        ("a.avi", {"codec": "mjpeg", "pixels": "yuvj422p"}, "yuvj422p"),
        ("a.mov", {"codec": "qtrle", "pixels": "rgb24"}, "yuv444p"),
        ("a.mkv", {"codec": "ffv1", "pixels": "gray"}, "yuv420p"),
        ("a.mkv", {"codec": "ffv1", "images": list(pan(5, (323, 181)))}, "yuv444p"),
        ("a.avi", {"codec": "rawvideo", "pixels": "yuyv422"}, "yuv422p"),
    ],
)
@pytest.mark.slow
def test_a_video_looks_the_same_however_it_was_saved(name, options, kept):
    clip = write_clip(name, 0.5, **options)
    copy = marked(clip, "marked.mkv")
    assert frames_of(copy)[0].format.name.replace("j", "") == kept.replace("j", "")
    assert min(map(psnr, images_of(copy), images_of(clip))) > 33


def test_metadata_follows_the_rule_for_photos(cli):
    clip = write_clip("clip.mp4", tags=TAGS)
    err = cli("hide", clip, *HIDE, "-o", "a.mp4").err
    assert "left out: location, comments, description" in err
    assert {x: y for x, y in tags_of("a.mp4").items() if x in TAGS} == dict(list(TAGS.items())[:3])
    assert b"48.8567" not in Path("a.mp4").read_bytes()
    assert "left out" not in cli("hide", clip, *HIDE, "--keep-metadata", "-o", "b.mp4").err
    assert all(text in tags_of("b.mp4")[name] for name, text in TAGS.items())
    assert "left out" not in cli("hide", clip, *HIDE, "--drop-metadata", "-o", "c.mp4").err
    assert not TAGS.keys() & tags_of("c.mp4")


def test_chapters_are_kept_and_a_second_picture_is_not(cli):
    def set_up(file, _):
        chapter = {"id": 1, "start": 0, "end": 900, "time_base": Fraction(1, 1000)}
        file.set_chapters([chapter | {"metadata": {"title": "Opening"}}])
        file.add_attachment("cover.png", "image/png", Path("cover.png").read_bytes())

    photo().save("cover.png")
    status, _, err = cli("hide", write_clip("clip.mkv", set_up=set_up), *HIDE, "-o", "a.mkv")
    assert (status, "its copy is without cover art" in err) == (0, True)
    with av.open("a.mkv") as file:
        assert [each["metadata"] for each in file.chapters()] == [{"title": "Opening"}]
        assert len(file.streams) == 1


def test_a_font_and_an_odd_tag_reach_the_copy():
    def set_up(file, _):
        file.add_attachment("a.ttf", "font/ttf", b"a font")

    clip = write_clip("clip.mkv", 0.5, set_up=set_up, tags={"title": "cafX"})
    clip.write_bytes(clip.read_bytes().replace(b"cafX", b"caf\xe9"))
    with av.open(str(marked(clip, "marked.mkv"))) as file:
        assert [each.data for each in file.streams.attachments] == [b"a font"]
    assert b"caf\xe9" in Path("marked.mkv").read_bytes()


def test_an_interlaced_picture_stays_interlaced():
    def set_up(_, stream):
        stream.codec_context.options["flags"] = "+ildct+ilme"

    clip = write_clip("clip.mp4", 0.5, set_up=set_up)
    assert [frames_of(x)[0].interlaced_frame for x in (clip, marked(clip))] == [True, True]


def cut(path, share=0.7):
    content = Path(path).read_bytes()
    Path(path).write_bytes(content[: int(share * len(content))])
    return path


def hdr(_, stream):
    stream.codec_context.color_trc = 16


def only_sound():
    with av.open(str(write_clip("both.mp4", sound="aac"))) as both, av.open("a.mp4", "w") as file:
        stream = file.add_stream_from_template(both.streams.audio[0])
        for packet in (x for x in both.demux(audio=0) if x.size):
            packet.stream = stream
            file.mux(packet)
    return "a.mp4"


def written(name, text):
    write_clip("part.ts")
    Path(name).write_text(text)
    return name


PLAYLIST = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\npart.ts\n#EXT-X-ENDLIST\n"
FAST_START = {"container_options": {"movflags": "faststart"}}
NO_VIDEOS = {
    "empty": (lambda: written("a.mp4", ""), "no video file"),
    "no index": (lambda: cut(write_clip("a.mp4")), "cut short"),
    "no picture": (only_sound, "has no picture"),
    "missing": (lambda: "a.mp4", "does not exist"),
    "playlist": (lambda: written("a.m3u8", PLAYLIST), "playlist"),
    "renamed playlist": (lambda: written("a.mp4", PLAYLIST), "playlist"),
    "script": (lambda: written("a.mkv", "ffconcat version 1.0\nfile part.ts\n"), "playlist"),
    "protocol": (lambda: f"concat:{write_clip('a.ts')}", "a file on this computer"),
    "file protocol": (lambda: f"file:{write_clip('a.mp4')}", "a file on this computer"),
    "cut mp4": (lambda: cut(write_clip("a.mp4", 2, **FAST_START)), "cut short"),
    "cut mkv": (lambda: cut(write_clip("a.mkv", 2)), "cut short"),
    "cut avi": (lambda: cut(write_clip("a.avi", 2, codec="mpeg4"), 0.3), "cut short"),
}
UNMARKABLE = {
    "HDR": (lambda: write_clip("a.mp4", pixels="yuv420p10le", set_up=hdr), "is HDR"),
    "12 bits": (lambda: write_clip("a.mkv", codec="ffv1", pixels="yuv420p12le"), "12 bits"),
    "alpha": (lambda: write_clip("a.mkv", codec="ffv1", pixels="yuva420p"), "transparency"),
    "tiny": (lambda: write_clip("a.mp4", images=pan(2, (160, 90))), "160x90 is too small"),
}


@pytest.mark.parametrize("case", NO_VIDEOS | UNMARKABLE)
def test_a_bad_video_gets_one_message_and_nothing_is_left(refused, case):
    make, cause = (NO_VIDEOS | UNMARKABLE)[case]
    name = make()
    assert cause in refused("hide", name, *HIDE, "-o", "new/marked.mp4")
    if case in NO_VIDEOS:
        assert cause in refused("reveal", name)
        with pytest.raises(stego.InputError, match=cause):
            stego.reveal_video(name)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_pipe_is_refused_without_waiting_for_it(refused):
    os.mkfifo("a.mp4")
    assert "not an ordinary file" in refused("reveal", "a.mp4")


def test_a_picture_beyond_the_limit_is_refused(refused, monkeypatch):
    monkeypatch.setattr(source, "MAX_PIXELS", 1000)
    assert "is more than 8K" in refused("reveal", write_clip("a.mp4"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("clip.mp4 --text hello -o a.mp4", "holds only a mark"),
        ("clip.mp4 --mark A --survive chat -o a.mp4", "takes no --survive"),
        ("clip.mp4 --mark A --quality 80 -o a.mp4", "give --crf"),
        ("clip.mp4 --mark A --crf 52 -o a.mp4", "from 0 to 51"),
        ("clip.mp4 --mark A --model mark-1 -o a.mp4", "mark-1 is for photos only"),
        ("clip.mp4 --mark A -o a.jpg", "a video is written as .mp4"),
        ("clip.mp4 --mark A -o clip.mp4 --force", "needs the original"),
        ("clip.mp4 --mark A -o clip.mp4", "already exists"),
        ("cover.png --mark A --crf 20 -o a.png", "--crf applies only to a video"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(refused, arguments, cause):
    write_clip("clip.mp4", 0.2)
    photo().save("cover.png")
    assert cause in refused("hide", *arguments.split())


def test_a_copy_that_cannot_be_read_back_gets_no_name(cli):
    clip = write_clip("clip.mp4")
    Path("a.mp4").write_bytes(b"older")
    status, _, err = cli("hide", clip, *HIDE, "--crf", 51, "-o", "a.mp4", "--force")
    assert (status, "cannot be read back from H.264 at CRF 51" in err) == (3, True)
    assert (sorted(os.listdir()), Path("a.mp4").read_bytes()) == (["a.mp4", "clip.mp4"], b"older")


@pytest.mark.parametrize(
    ("error", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "Full"), 3)]
)
def test_an_interrupted_copy_leaves_nothing(cli, monkeypatch, error, status):
    def fail(*_):
        raise error

    monkeypatch.setattr(encoding.CopyFile, "add_packet", fail)
    assert cli("hide", write_clip("clip.mp4", sound="aac"), *HIDE, "-o", "a.mp4").status == status
    assert os.listdir() == ["clip.mp4"]


def test_a_video_with_a_mark_of_the_same_key_is_not_marked_again(refused):
    copy = marked(write_clip("clip.mp4"))
    err = refused("hide", copy, "--mark", "other", "--key", KEY, "-o", "again.mp4")
    assert f"already holds the mark '{MARK}'" in err


@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_video_holds_a_mark(level):
    marked(write_clip("clip.mp4", images=flat(level, 5)))


def test_a_video_is_known_by_its_content_and_a_photo_by_its_own(cli):
    write_clip("clip.mp4").rename("ü -1%d: a?")
    photo(3, (320, 256)).save("photo.mp4", "PNG")
    assert cli("hide", "ü -1%d: a?", *HIDE, "-o", "x:%d é.mp4").status == 0
    assert cli("reveal", "x:%d é.mp4", "--key", KEY).out == MARK
    assert "the photo holds no secret" in cli("reveal", "photo.mp4").err


def test_a_folder_says_that_its_videos_are_not_taken(cli):
    os.mkdir("leaks")
    write_clip("leaks/clip.mp4", 0.2)
    photo().save("leaks/a.png")
    assert f"name each video, such as {Path('leaks/clip.mp4')}" in cli("reveal", "leaks").err


@pytest.mark.slow
def test_a_table_gets_its_copies_from_one_pass_and_a_rerun_keeps_them(cli, refused, monkeypatch):
    passes = []
    write = marking.VideoMaker._write
    monkeypatch.setattr(marking.VideoMaker, "_write", lambda *x: passes.append(write(*x)))
    clip, rows = write_clip("clip.mp4", sound="aac"), ["A-1", "B-2", "a longer third mark"]
    photo(3, (320, 256)).save("still.png")
    Path("table.csv").write_text("\n".join(["mark", *rows]))
    command = "hide", clip, "still.png", "--marks", "table.csv", "--key", KEY, "-o", "out"
    assert cli(*command).status == 0
    assert len(passes) == 1
    entries = json.loads(Path("out/stego-record.json").read_text())["files"]
    for row, entry in zip(rows, entries[:3], strict=True):
        assert entry["sha256"] == hashlib.sha256(Path(entry["file"]).read_bytes()).hexdigest()
        assert (
            [x.secret for x in stego.reveal_video(entry["file"], KEY)] == [entry["mark"]] == [row]
        )
        assert packets_of(entry["file"], "audio") == packets_of(clip, "audio")
    os.remove(entries[1]["file"])
    assert "Wrote 1 of 6 files; 5 were there already" in cli(*command).err
    assert "with another --crf" in refused(*command, "--crf", 25)


def test_the_python_call_replaces_a_file_only_by_force():
    clip = write_clip("clip.mp4", 0.5)
    Path("marked.mp4").write_bytes(b"older")
    with pytest.raises(stego.InputError, match="already exists"):
        marked(clip)
    with pytest.raises(stego.InputError, match="must be a str"):
        stego.hide_video(clip, "a.mp4", 7)
    with pytest.raises(stego.InputError, match="must be a path"):
        stego.reveal_video(photo())
    marked(clip, force=True)


@pytest.mark.slow
def test_without_pyav_a_video_names_the_extra():
    program = "import sys, stego.cli; sys.exit(stego.cli.main(sys.argv[1:]))"
    done = python_without(["av"], program, "reveal", write_clip("clip.mp4", 0.2))
    assert (done.returncode, "needs the extra stego[video]" in done.stderr) == (2, True)
