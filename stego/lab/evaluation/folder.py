"""The folder of `stego evaluate -o`."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from stego.lab.evaluation.journal import Journal
from stego.lab.evaluation.plots import plot_files
from stego.lab.evaluation.summary import Results, summary_csv, summary_latex, summary_markdown
from stego.lab.evaluation.table import heading, notes
from stego.system.files import ResultFile, check_writable_file, write_folder

TABLES = ("summary.csv", "summary.md", "summary.tex")

_CSV_START = b".{0,3}model,images,"


class ResultFolder:
    """An earlier evaluation's files are replaced, and any others only by force."""

    def __init__(self, path: Path, force: bool) -> None:
        ResultFile(path / TABLES[0], _CSV_START, force)
        self._path, self._may_replace = path, force or (path / TABLES[0]).exists()
        for file in (*(path / name for name in TABLES), *self._plots()):
            check_writable_file(file, replace=self._may_replace)
        self.journal = Journal(path)

    def write(self, results: Results, caveats: Sequence[str]) -> list[Path]:
        """Returns the plots that are left from an earlier evaluation."""
        said = [
            f"{heading(next(iter(results.values())))}.",
            *notes(results),
            *(f"{x}." for x in caveats),
        ]
        texts = summary_markdown(results, said), summary_latex(results)
        tables = zip(TABLES, [summary_csv(results), *map(str.encode, texts)], strict=True)
        plots = plot_files({name: [result] for name, result in results.items()})
        written = write_folder(self._path, [*tables, *plots], replace=self._may_replace)
        self.journal.close()
        return [each for each in self._plots() if each.name not in written]

    def _plots(self) -> list[Path]:
        patterns = product(("curve", "quality"), ("pdf", "svg"))
        return [
            x for stem, suffix in patterns for x in sorted(self._path.glob(f"{stem}_*.{suffix}"))
        ]
