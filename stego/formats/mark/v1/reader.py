"""mark-1's reader: finds the tile in Rnet's evidence, and decodes the bits that lie on it."""

from collections.abc import Iterator
from itertools import chain, islice

from PIL import Image

from stego.formats.base import Finding, Reader, ReceivedPhoto, Round
from stego.formats.mark.pilots import VIEW_TO_TILES
from stego.formats.mark.search.spectra import covering_windows
from stego.formats.mark.search.tiles import Watch, find_tiles
from stego.formats.mark.survey import Survey, shows_pilots
from stego.formats.mark.v1.format import layout
from stego.formats.mark.v1.frame import MAX_READINGS, frames_in, marks_in
from stego.formats.mark.views import Octave, octaves, view_of
from stego.images.arrays import Array, net_input
from stego.images.geometry import Box, cut_out
from stego.signal.code import Logits

_PART_SIDE = 256
"""A mark accounts for the whole picture if it shows in each square of this side, in pixels."""


class Mark1Reader(Reader):
    def read(
        self, photo: ReceivedPhoto, key: str | None, is_quick: bool = False
    ) -> Iterator[Finding]:
        """Reads the photo as it lies, which works even with faint pilots, and then searches."""
        survey = photo.shared(Survey)
        if is_quick and not survey.may_be_unmoved(layout().pilots):
            return
        evidence = self._evidence(survey.view())
        own_evidence = evidence if survey.view().size == photo.image.size else None
        moved = () if is_quick else self._searched_llrs(survey.octaves, own_evidence)
        yield from marks_in(chain([self._llrs(evidence, VIEW_TO_TILES)], moved), key)

    def rounds(self, photo: ReceivedPhoto, key: str | None) -> Iterator[Round]:
        """Leaves out each part of the search in which mark-2's has seen no sign of the pilots."""
        survey, pilots = photo.shared(Survey), layout().pilots
        survey.watched_pilots = pilots
        view, readings, is_whole = survey.view(), list[Logits](), False
        if view.size not in survey.evidence or shows_pilots(survey.evidence[view.size], pilots):
            evidence = self._evidence(view)
            readings.append(self._llrs(evidence, VIEW_TO_TILES))
            is_whole = _has_pilots_all_over(evidence[0, 0]) and any(frames_in(readings[0]))
        yield Round(marks_in(readings, key), is_whole)

        searched = set[tuple[int, Box]]()
        for is_last in (False, True):
            for octave in survey.octaves:
                for box in _boxes_to_search(octave, survey, is_last):
                    if (octave.factor, box) not in searched:
                        searched.add((octave.factor, box))
                        part = octave._replace(image=cut_out(octave.image, box))
                        found = self._searched_llrs([part])
                        readings.extend(islice(found, MAX_READINGS - len(readings)))
            yield Round(marks_in(readings, key), is_whole)

    def unmoved_llrs(self, image: Image.Image) -> Logits:
        """Returns the raw bits' log-likelihood ratios, if the picture has at most been resized."""
        return self._llrs(self._evidence(view_of(image)), VIEW_TO_TILES)

    def searched_llrs(self, photo: Image.Image) -> Iterator[Logits]:
        """Yields the raw bits' log-likelihood ratios wherever the search finds the tile."""
        return self._searched_llrs(octaves(photo))

    def _searched_llrs(
        self, octaves: list[Octave], own_evidence: Array | None = None
    ) -> Iterator[Logits]:
        """`own_evidence` is Rnet's for the photo at its own size, if the caller has it already."""
        for level, factor, shortest_period in octaves:
            evidence = self._evidence(level) if factor > 1 or own_evidence is None else own_evidence
            for found in find_tiles(evidence[0, 0], layout().pilots, shortest_period):
                yield self._llrs(evidence, found.to_tile)
                # Weighing by the pilots' presence suits a photo that has other pictures around it.
                yield self._llrs(evidence * found.weights(evidence.shape[2:]), found.to_tile)

    def _evidence(self, image: Image.Image) -> Array:
        """Returns (1, 1, H, W): what is left of a picture once Rnet has taken the photo away."""
        images = net_input(image, self.runtime.rnet_contract.size_multiple)
        return self.runtime.run("evidence", images)[0]

    def _llrs(self, evidence: Array, to_tile: Array) -> Logits:
        """Folds the evidence onto one tile, by a 3x3 map from pixels to tiles, and reads that."""
        llrs: Logits = self.runtime.run("logits", evidence, to_tile[None].astype("f"))[0][0]
        return llrs


def _boxes_to_search(octave: Octave, survey: Survey, is_last_round: bool) -> list[Box]:
    """Returns where the pilots were sighted. The last round also takes what nobody has searched."""
    watch = survey.watches.get(octave.image.size) or Watch(layout().pilots)
    if watch.has_clear_sighting or (is_last_round and not watch.is_complete):
        return [(0, 0, *octave.image.size)]
    return sorted(watch.faint_sightings)


def _has_pilots_all_over(evidence: Array) -> bool:
    """Whether unmoved pilots show in every part of a view's evidence (H, W)."""
    return all(
        shows_pilots(evidence[rows, columns], layout().pilots, (columns.start, rows.start))
        for rows, columns in covering_windows(evidence.shape, _PART_SIDE, overlap=0)
    )
