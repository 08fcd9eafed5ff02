"""The views of a video, and all that its writer and reader are free to choose.

A *view* is the picture at the size at which the signal is embedded. An *exposure* is the mean of
a quarter second's frames. A *z-score* counts the standard deviations that chance would give.
"""

from dataclasses import dataclass, field

from stego.formats.mark.v2.format import COARSE_SIDE, MIDDLE_SIDE, MIN_SIDE
from stego.formats.mark.v2.tuning import Curve
from stego.images.geometry import Size, scaled_size


def view_at(size: Size, long_side: int) -> Size:
    """Returns the view of a video that has this long side, or more if it is a narrow one."""
    return scaled_size(size, max(long_side / max(size), MIN_SIDE / min(size)))


def written_view(size: Size) -> Size:
    """An encoder drops fine detail first, so a view is far smaller than its video, if it can be."""
    view = view_at(size, MIDDLE_SIDE if max(size) > VIDEO.max_coarse_video_side else COARSE_SIDE)
    return view if view[0] < size[0] else size


def possible_views(size: Size) -> list[Size]:
    """Returns the views that a video may have been given before it was resized, likeliest first."""
    views = written_view(size), view_at(size, MIDDLE_SIDE), view_at(size, COARSE_SIDE)
    return list(dict.fromkeys(views))


@dataclass(frozen=True)
class VideoTuning:
    # Writing: writer.py

    max_coarse_video_side: int = 1000
    """A video whose long side has more pixels gets the middle view, and not the coarse one."""
    psnr_by_side: Curve = field(
        default_factory=lambda: Curve((640, 1280, 1920), (45.7, 50.7, 51.7))
    )
    """Of a still scene of usual detail at `normal`, by the long side.

    A small video's chips have few pixels each, so an encoder drops more of them.
    """
    psnr_offsets: dict[str, float] = field(
        default_factory=lambda: {"subtle": 4, "normal": 0, "strong": -4}
    )
    psnr_drop_by_motion: Curve = field(default_factory=lambda: Curve((0.05, 0.5), (0, 3.5)))
    """By the share of the picture that changes. Motion hides a mark, and makes encoders drop it."""
    motion_seconds: float = 0.5
    """That share is smoothed with this time constant."""
    psnr_drop_by_detail: Curve = field(default_factory=lambda: Curve((6, 13), (0, 3.5)))
    """Detail, the typical step between pixels, does the same. The larger drop counts."""
    smoothness_by_detail: Curve = field(default_factory=lambda: Curve((1.5, 4), (1, 0)))
    smooth_psnr_rise_by_side: Curve = field(
        default_factory=lambda: Curve((640, 960, 1920), (0, 1, 2))
    )
    """A smooth picture shows a mark most. A large one keeps it well, and so can do with less."""
    min_gain_step: float = 0.03
    """While no residual is drawn, the gain only follows once it is off by this share."""
    flat_share_by_side: Curve = field(default_factory=lambda: Curve((960, 1920), (0.6, 1)))
    """Sky and flat colour keep this share of the residual. A large video's is faint anyway."""
    pilot_share: float = 0.12
    change_range: tuple[float, float] = (1.5, 6)
    """A block keeps its residual up to the first mean change of luma, and none from the second."""
    cut_share: float = 0.5
    """Hnet is run at once if this share of the picture has changed."""
    kept_seconds_by_share: Curve = field(
        default_factory=lambda: Curve((0.005, 0.02, 0.05), (0.3, 0.1, 0.03))
    )
    """After a smaller change, it is run once the residual is so old."""

    # Gathering evidence: reader.py and tracks.py

    max_exposure_side: int = 1024
    batch_exposures: int = 20
    skimming_step: int = 4
    clear_z_score: float = 5
    skimmed_z_score: float = 9
    """Skimming takes a header with the first z-score in each exposure, and the second in most."""
    min_searched_share: float = 0.35
    """A batch is searched if so much of it is unread. A part of five seconds fills half of one."""
    max_searched_pixels: int = 2_000_000
    """Of all the exposures that one search adds up."""
    searched_sides: tuple[int, ...] = (384, 256, 768)
    """The long sides at which the pilots are sought. The first suits most crops."""
    glanced_sides: int = 2
    """A glance leaves out the last of those, which is the slowest."""
    alignments_per_side: int = 4
    new_header_z_score: float = 5
    read_exposure_z_score: float = 3
    """An exposure counts as read if a known header has this z-score in it."""
    max_tracks: int = 16
    max_passes: int = 3

    # Decoding and timing: timeline.py

    shortest_window: int = 16
    """In exposures. With steps of a quarter of that, one fits into any part of five seconds."""
    min_decoded_z_score: float = 12
    """A window is decoded if its header promises its data this z-score. It takes about 19."""
    named_windows: int = 48
    present_share: float = 0.4
    """A mark is in an exposure if it has this share of its usual z-score, and of any other's."""
    present_z_score_range: tuple[float, float] = (1, 5)
    """That share of its usual z-score is held within this range."""
    bridged_exposures: float = 4
    """A run of exposures with a mark goes on past about so many without it."""
    min_part_z_score: float = 7
    """A mark's further parts need this z-score each."""
    min_gap_seconds: float = 5
    """A shorter gap only parts a mark in two if it holds another mark."""
    absent_z_score: float = 4
    """A longer one parts it unless the mark has this z-score there."""


VIDEO = VideoTuning()
