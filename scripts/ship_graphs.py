"""Exports the graphs that a shipped model's card lists. Run it when a stage or a model changes.

python scripts/ship_graphs.py MODEL...
"""

import shutil
import sys

from stego.catalog import versions_of
from stego.lab.runtime.onnx_export import write_onnx
from stego.lab.runtime.weights import load_nets

if __name__ == "__main__":
    for card in (card for name in sys.argv[1:] for card in versions_of(name)):
        nets, sha256, _ = load_nets(card.weights_file, "cpu")
        shutil.rmtree(folder := card.graph_folder, ignore_errors=True)
        write_onnx(nets, sha256, folder, force=False, only=card.graphs)
