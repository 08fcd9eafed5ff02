"""All that mark-2's writer and reader are free to choose. No container depends on any of it.

A *load* is a frame's bits for each chip of the fine view. A *gain* multiplies the residual, and is
1 at the strength's own visibility. A *margin* is the capacity that is left after an attack, as a
multiple of the frame's bits. A *z-score* counts the standard deviations that chance would give.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from stego.formats.mark.strength import StrengthLimits


@dataclass(frozen=True)
class Curve:
    """A function through some points, which is straight between them and level beyond them."""

    inputs: tuple[float, ...]
    outputs: tuple[float, ...]

    def at(self, value: float) -> float:
        return float(np.interp(value, self.inputs, self.outputs))


class SmallSize(NamedTuple):
    """An app that shrinks photos more than `chat` does."""

    spec: str
    side: int
    max_load: float
    """Most covers hold up to this load through it."""


@dataclass(frozen=True)
class Tuning:
    # Embedding: embedding.py

    limits: dict[str, StrengthLimits] = field(
        default_factory=lambda: {
            "subtle": StrengthLimits(0.78, 44),
            "normal": StrengthLimits(1.55, 40),
            "strong": StrengthLimits(3.1, 35),
        }
    )
    payload_visibility_by_load: Curve = Curve((0.0005, 0.003, 0.02, 0.04), (0.6, 0.83, 0.83, 1))
    """The share of its strength's visibility that a text, file or picture takes."""
    one_layer_mark_visibility: float = 0.78
    two_layer_mark_visibility: float = 0.8
    """The same share for a mark."""
    mark_coarse_share: float = 0.85
    payload_coarse_share: float = 0.45
    """The coarse layer's share of the visibility, where there are two layers."""
    pilot_share_by_load: Curve = Curve((0.002, 0.014, 0.045), (0.14, 0.055, 0.04))
    """The pilots' share of the residual's power."""
    fine_scale_by_load: Curve = Curve((0.005, 0.014, 0.045, 0.1), (0.5, 0.55, 0.7, 0.9))
    """The scale that Hnet is told the fine view may be shrunk to. It picks its chips by that."""
    min_shrunk_side: int = 256
    """A fine view is not made to be shrunk below this short side."""
    coarse_scale: float = 0.8
    middle_scale: float = 0.7
    """What Hnet is told of the other two views."""
    flat_detail: tuple[float, float] = (1.5, 4)
    """A block is flat up to the first mean second difference, and not at all from the second."""
    spared_flat_shares: tuple[float, float] = (0.1, 0.98)
    """A short text is first tried off the flat parts of a cover that has such a share of them."""
    max_sparing_gain: float = 3
    """At a higher gain, the grain on the rest shows more than what the flat parts are spared."""
    mse_weight: float = 0.3
    """The share of Hnet's cost that is squared error, against visibility, on its first run."""
    mse_weight_range: tuple[float, float] = (0.1, 0.9)
    mse_weight_slope: float = 2.6
    """The weight rises by this much for each e-fold by which the error passes the PSNR's limit."""
    rerun_threshold: float = 0.15
    """Hnet is run again if the weight would change by more than this."""

    # The search for a gain, and for the room: writer.py and trials.py

    max_preferred_gain: float = 1.15
    """The most that is spent on a small size. It costs 2.6 points of SSIMULACRA 2."""
    max_long_gain: float = 2
    """A long frame is raised this far if it is lost. A short one is raised to the minimum PSNR."""
    min_gain_step: float = 1.12
    max_gain_step: float = 1.5
    even_gain_step: float = 1.2
    max_gain_steps: int = 10
    max_capacity_exponent: float = 4
    """Where JPEG rounds faint chips away, capacity grows with at most this power of the gain."""
    clipping_allowance: float = 1.5
    """Where white or black clips the residual, the minimum PSNR comes at up to this more gain."""
    smallest_thumbnail: str = "fit:320+jpeg:75"
    small_sizes: tuple[SmallSize, ...] = (
        SmallSize("sampled-768", 768, 0.025),
        SmallSize("fit:1080:bilinear+jpeg:70", 1080, 0.075),
    )
    hopeless_load: float = 0.4
    """No cover holds more, so a larger frame is refused without a trial."""
    first_probe_load: float = 0.045
    max_probes: int = 4
    max_probe_shrinkage: int = 3
    max_probe_error: float = 1.6
    """The room is at most this many times what the first probe measures."""
    probe_tolerance: float = 0.15
    """The room is accepted once it is within this share of the probe that measured it."""
    proven_room_shares: tuple[float, ...] = (1, 0.92, 0.8, 0.5)
    """The shares of the estimated room that are tried in turn, to prove one."""
    promised_room_share: float = 0.96
    """Of the room that was proven, since the capacity differs a little from secret to secret."""
    enough_picture_psnr: float = 38
    """A picture is compressed no better than this, and the rest of the room makes it sturdier."""
    picture_tries: int = 4
    picture_shrinkage: float = 0.92

    # Trials: trials.py

    min_margin: float = 1.22
    """The polar code needs about 1.2."""
    wide_margin: float = 1.5
    wide_margin_extra_bits: int = 60
    """With that margin and this many bits more, decoding is sure to succeed, and is skipped."""
    ample_margin: float = 2.5
    """With this margin, any other frame of the same form would survive too."""
    max_searched_in_trial: int = 8
    """How many of the search's alignments a trial reads."""
    fainter_copy_gain: float = 0.75
    """If a copy with this share of the residual survives an edit, so does any mark of its form."""
    crops_of_small_photo: int = 4
    """In a small photo the search fails first, and not always in the weakest crop."""
    page_margin: int = 64
    min_page_side: int = 768
    """The search takes a page in squares, so the rest of a screenshot would only cost time."""

    # Erasing an older secret: erasing.py

    max_erasing_passes: int = 2
    min_erased_psnr: float = 30
    min_erased_z_score: float = 8
    """A fainter layer is within the error of a subtraction, and its gains would fit only noise."""
    gone_z_score: float = 1
    overdone_z_score: float = -12
    """Further below zero, the secret's negative could be decoded."""
    max_erased_grey_levels: float = 6
    gain_shaping_rounds: int = 3
    gain_shaping_damping: float = 0.5
    chip_factor_range: tuple[float, float] = (0.8, 1.25)
    pilot_factor_range: tuple[float, float] = (0.3, 1.7)
    erasing_bisections: int = 5
    never_marked_share: float = 0.1
    """A region or kind of chip with under this share of the typical votes never had the secret."""
    erasing_region_blocks: int = 8
    moved_pilots_erased: float = 0.95
    """The pilots of a moved mark must all but go, so that the search does not find their place.

    Not all are taken, since pilots that go below zero pass for those of an inverted photo.
    """
    unmoved_pilots_erased: float = 0.8
    """The new secret has the same pilots as an unmoved one, so less of those need go."""

    # Synchronisation: synchronisation.py

    min_readable_scale: float = 0.3
    """A photo that is smaller than this against its view has nothing left of the chips."""
    max_told_scale: float = 1.5
    """Rnet is told a photo's scale against its view, up to this."""
    small_photo_pixels: int = 300_000
    """With fewer pixels the search is weak, so every turn and border is also tried as it lies."""
    tried_shifts: int = 4
    faint_shift_z_score: float = 3
    """In a small photo, so many shifts are read, if their pilots have this z-score."""
    clear_shift_z_score: float = 5
    """In another photo, the best shift needs this z-score. Chance gives it up to 4.5."""
    tried_outlines: int = 5
    min_outline_side: int = 380
    octaves_of_outline: int = 2
    """An outline is searched in the smallest octaves in which it is still so many pixels long."""
    min_outlined_z_score: float = 6.7
    """A guess inside an outline needs this z-score. By chance, the best has about 6.4."""
    min_turned_z_score: float = 3.5
    inverted_z_score: float = -3.5
    """Pilots that disagree with a guess so clearly are there, in a photo with inverted colours."""
    fit_noise: float = 6
    """Over the pilots' z-score, how many pixels their noise moves the worst corner of a fit."""
    max_ignored_shift: float = 0.3
    max_whole_read_pixels: int = 2_600_000
    """That holds a whole view at any angle. Of more pixels, only the part with pilots is read."""
    min_read_presence: float = 0.25
    read_margin: int = 64
    """That part is where the pilots have this presence, with this many pixels around it."""
    min_resize_factor: float = 1.12
    """A photo is read again at its view's own size, if that differs by more than this factor."""
    softened_scale: float = 0.5
    max_level_tilt: float = 0.02
    """A photo with more perspective than this counts as slanted."""
    min_thumbnail_scale: float = 0.6
    """A photo this near to its coarse view is read as it is: shrinking would blur the chips."""

    # Decoding: decoding.py and reader.py

    clear_header_z_score: float = 4.5
    sure_header_z_score: float = 6
    """These two only save time. It is the frame's tag that keeps a wrong secret out."""
    unmoved_header_bonus: float = 1.5
    max_headers: int = 8
    header_weight_without_pilots: float = 0.3
    """Where the pilots are not seen, chips still count this much towards the header."""
    z_score_margin: float = 1.5
    """A header's z-score may fall short of its true strength by this much, by bad luck."""
    list_sizes: tuple[int, ...] = (8, 32)
    """Of the list decoder. A long codeword takes a while, so a short list is tried first there."""
    max_decodes: int = 256
    """Of one photo. Each is one more list of chances for a wrong secret."""
    max_alignments: int = 48
    searched_gaps: int = 4
    explained_share: float = 0.7
    """A part holds another mark if those that were read explain less of its header than this."""

    # Naming known marks: known_marks.py

    naming_p_value: float = 1e-6
    candidate_z_score: float = 4.5
    """A mark that correlates less is far from being named, and its ratio is not worked out."""
    max_naming_offsets: int = 6
    unclear_naming_offsets: int = 2
    """So many of an alignment's best tile offsets are tried even where the header is not clear."""
    sure_reading_weight: float = 1000
    likely_reading_weight: float = 20
    naming_round_shares: tuple[float, ...] = (0.7, 0.15, 0.08, 0.04, 0.03)
    """Each round of naming is a further chance of a false name, so the rounds share the p-value."""

    # Where a mark lies, and what has changed: localisation.py

    faintest_marked_share: float = 0.6
    """A part counts as marked while it has this share of the whole mark's gain."""
    same_place_overlap: float = 0.5
    odds_bias: float = 0.02
    """As a share of a typical cell's log odds. It decides the side of cells that say nothing."""
    max_changed_parts: int = 8
    min_odds_against: float = 20
    """In nats: the odds against the mark in a part that is reported as changed."""
    present_z_score: float = 3
    """In a part with this z-score the mark is only faint, as on a highlight, and not gone."""
    silent_energy_share: float = 0.05
    """A cell is silent if its votes have less than this share of a marked cell's energy."""
    large_part_share: float = 0.05
    min_large_part_cells: int = 4
    flat_part_deviation: float = 1
    """A part is flat if its cells' brightness varies by less than this, in grey levels."""
    spared_flatness: float = 0.25
    """A cell that is flatter than this may have been spared a text."""
    dominant_silent_share: float = 0.5
    """A silent ground of this share of the cells, as around a product, is found by its silence."""

    # Whether a mark is in its own photo: origin.py

    min_own_likeness: float = 0.6
    max_copied_likeness: float = 0.3
    """A likeness is 1 in the mark's own photo and 0 in another. A verdict needs its own side."""
    min_unbound_likeness: float = 0.5
    """Chips that agree so well with the word of an unbound mark are those of a video's frame."""
    similar_photo_likeness: float = 0.1
    damaged_photo_likeness: float = 0.75
    likeness_standard_errors: float = 3.5
    """A verdict also needs so many standard errors from what the other verdict could give."""
    max_recoloured_likeness: float = 0.4
    """The best recolouring reaches about 0.15 in another photo, and 0.5 or more in its own."""
    min_picture_z_score: float = 4
    min_picture_share: float = 0.1
    flat_energy: float = 0.1
    """The mean square of the binding values is 0 on a plain ground, and about 0.5 in a photo."""
    outline_share: float = 0.25
    """A patch lies on a ground's outline if this share of it is ground."""
    min_outline_likeness: float = 0.85
    """Under a box, half of such a patch is still the photo, so only a high value rules one out."""
    palette_colours: int = 16
    sign_shuffles: int = 64


TUNING = Tuning()
