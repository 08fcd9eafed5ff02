"""What the flags of `hide` mean for a video."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from stego.cli.each_file import Jobs
from stego.cli.metadata_options import metadata_of
from stego.errors import InputError
from stego.hiding import Hiding

if TYPE_CHECKING:
    from stego.video.source import Video
    from stego.videos.marking import VideoMaker


def add_crf(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--crf",
        metavar="N",
        type=int,
        help="for a video: the encoder's constant rate factor, which is higher for a smaller file "
        "(default: 18 for H.264, 20 for H.265, 26 for VP9)",
    )


def check_video_options(args: Namespace, jobs: Jobs) -> None:
    """Refuses a flag that none of the files could honour, or that a video among them cannot."""
    if not jobs.videos:
        if args.crf is not None:
            raise InputError("--crf applies only to a video; for a photo, give --quality")
        return
    video = min(jobs.videos)
    if args.mark is None and args.marks is None:
        raise InputError(f"{video} is a video, which holds only a mark; give --mark or --marks")
    if args.survive is not None:
        raise InputError(f"{video} is a video, which takes no --survive; choose a --strength")
    if args.quality is not None and all(job.is_video for job in jobs):
        raise InputError("--quality applies only to a photo; for a video, give --crf")


def video_maker(args: Namespace, hiding: Hiding, video: "Video", name: Path) -> "VideoMaker":
    from stego.videos.marking import VideoMaker

    return VideoMaker(hiding, video, name, args.crf, metadata_of(args), shows_progress=True)
