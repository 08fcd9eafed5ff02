"""Trains and scores each run of a sweep in turn. One that fails does not stop the rest."""

import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from stego.errors import StegoError
from stego.lab.evaluation.evaluator import Evaluator
from stego.lab.evaluation.figures import Figure, Spread, spreads
from stego.lab.scorers.base import Result
from stego.lab.sweeps.plan import Combination, Run
from stego.lab.sweeps.provenance import record
from stego.lab.training import run as training
from stego.model import Model, load
from stego.plugins import plugin_failure
from stego.system.files import write_json
from stego.system.terminal import remark

RESULT = "result.json"

EvaluatorFor = Callable[[Model, Path], Evaluator]
"""Takes a run's model, and its list of validation photos."""


@dataclass
class Row:
    """What came of one combination."""

    values: dict[str, str]
    results: list[Result] = field(default_factory=list)
    failures: list[Exception] = field(default_factory=list)

    @property
    def name(self) -> str:
        return ", ".join(map("=".join, self.values.items()))

    @cached_property
    def spreads(self) -> dict[Figure, Spread]:
        return spreads(self.results)


def run_all(combinations: Sequence[Combination], evaluator_for: EvaluatorFor) -> list[Row]:
    rows = [Row(combination.values) for combination in combinations]
    jobs = [(row, run) for row, each in zip(rows, combinations, strict=True) for run in each.runs]
    for number, (row, run) in enumerate(jobs, start=1):
        values = filter(None, [row.name, f"seed {run.settings.seed}"])
        remark(f"Run {number} of {len(jobs)}: {', '.join(values)}")
        try:
            row.results.append(_trained_and_scored(run, evaluator_for))
        except (KeyboardInterrupt, SystemExit):
            remark(f"The sweep stopped in run {number}; its command goes on from there")
            raise
        except Exception as error:
            # Its traceback would keep the run's nets and photos in memory.
            kind = type(error) if isinstance(error, StegoError) else StegoError
            row.failures.append(kind(_cause(error)))
            remark(f"Run {number} failed: {row.failures[-1]}")
    return rows


def _trained_and_scored(run: Run, evaluator_for: EvaluatorFor) -> Result:
    record(run.folder, run.provenance)
    # Standard output is for the table.
    with redirect_stdout(sys.stderr):
        training.run(run.settings, {}, run.folder.path)
    model = load(run.folder.path, device=run.settings.device)
    evaluator = evaluator_for(model, run.folder.val_list)
    if caveat := evaluator.caveat(model):
        remark(caveat)
    result = evaluator.result(model, evaluator.scores(model))
    write_json(run.folder.path / RESULT, result)
    return result


def _cause(error: Exception) -> str:
    if isinstance(error, StegoError):
        return str(error)
    return plugin_failure(error) or f"{type(error).__name__}: {error}"
