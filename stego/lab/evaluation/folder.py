"""The folder of `stego evaluate -o`."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path

from stego.lab.evaluation import image_hiding
from stego.lab.evaluation.figures import Sets
from stego.lab.evaluation.journal import Journal
from stego.lab.evaluation.summary import summary_csv, summary_latex, summary_markdown
from stego.lab.evaluation.table import heading, notes
from stego.model import Model
from stego.system.files import ResultFile, check_writable_file, slug, write_folder

TABLES = ("summary.csv", "summary.md", "summary.tex")
ALL_TABLES = (*TABLES, *image_hiding.FILES)

_CSV_START = b".{0,3}model,images,"


class ResultFolder:
    """An earlier evaluation's files are replaced, and any others only by force."""

    def __init__(self, path: Path, force: bool) -> None:
        ResultFile(path / TABLES[0], _CSV_START, force)
        self._path, self._may_replace = path, force or (path / TABLES[0]).exists()
        for file in (*(path / name for name in TABLES), *self._optional_files()):
            check_writable_file(file, replace=self._may_replace)
        self.journal = Journal(path)

    def write(self, sets: Sets, models: Mapping[str, Model], caveats: Sequence[str]) -> list[Path]:
        """Returns the files that are left from an earlier evaluation."""
        pages = []
        for name, results in sets.items():
            said = [f"{heading(next(iter(results.values())))}.", *notes(results)]
            pages.append(summary_markdown(name, results, [*said, *(f"{x}." for x in caveats)]))
        summaries = summary_csv(sets), "\n".join(pages).encode(), summary_latex(sets).encode()
        files = [
            *zip(TABLES, summaries, strict=True),
            *image_hiding.image_hiding_files(sets, models),
            *_plots(sets),
        ]
        written = write_folder(self._path, files, replace=self._may_replace)
        self.journal.close()
        return [each for each in self._optional_files() if each.name not in written]

    def _optional_files(self) -> list[Path]:
        """Returns those files in the folder that only some evaluations write."""
        plots = product(("curve", "quality", "roc"), ("pdf", "svg"))
        patterns = [*image_hiding.FILES, *(f"{stem}_*.{suffix}" for stem, suffix in plots)]
        return [file for pattern in patterns for file in sorted(self._path.glob(pattern))]


def _plots(sets: Sets) -> Iterator[tuple[str, bytes]]:
    """Yields each test set's plots. Their file names end in the set's name, if it has one."""
    # Importing matplotlib takes half a second, which an evaluation without a folder is spared.
    from stego.lab.evaluation.plots import plot_files, roc_files

    for name, results in sets.items():
        groups = {model: [result] for model, result in results.items()}
        for file_name, content in (*plot_files(groups), *roc_files(results)):
            stem, _, suffix = file_name.rpartition(".")
            yield (f"{stem}_{slug(name)}.{suffix}" if name else file_name), content
