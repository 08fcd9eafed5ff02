"""mark-1's reader: finds the tile in Rnet's evidence, and decodes the bits that lie on it."""

from collections.abc import Iterator
from itertools import chain

from PIL import Image

from stego.formats.base import Finding, Reader, ReceivedPhoto
from stego.formats.mark.pilots import VIEW_TO_TILES
from stego.formats.mark.search.tiles import find_tiles, may_be_unmoved
from stego.formats.mark.v1.format import layout
from stego.formats.mark.v1.frame import marks_in
from stego.formats.mark.views import VIEW_SIDE, octaves, view_of
from stego.images.arrays import Array, net_input
from stego.signal.code import Logits


class Mark1Reader(Reader):
    def read(
        self, photo: ReceivedPhoto, key: str | None, is_quick: bool = False
    ) -> Iterator[Finding]:
        """Reads the photo as it lies, which works even with faint pilots, and then searches."""
        view = view_of(photo.rgb)
        if is_quick and not may_be_unmoved(view, layout().pilots):
            return
        evidence = self._evidence(view)
        moved = () if is_quick else self.searched_llrs(photo.rgb, evidence)
        yield from marks_in(chain([self._llrs(evidence, VIEW_TO_TILES)], moved), key)

    def unmoved_llrs(self, image: Image.Image) -> Logits:
        """Returns the raw bits' log-likelihood ratios, if the picture has at most been resized."""
        return self._llrs(self._evidence(view_of(image)), VIEW_TO_TILES)

    def searched_llrs(
        self, photo: Image.Image, view_evidence: Array | None = None
    ) -> Iterator[Logits]:
        """Yields the raw bits' log-likelihood ratios wherever the search finds the tile.

        `view_evidence` is Rnet's evidence for the photo's view, if the caller has it already.
        """
        for level, _, shortest_period in octaves(photo):
            is_view = level.size == photo.size and max(photo.size) <= VIEW_SIDE
            evidence = (
                view_evidence if is_view and view_evidence is not None else self._evidence(level)
            )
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
