"""Runs that differ only in their seed, which a report shows as one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from stego.lab.evaluation.figures import (
    CONTAINER,
    MODEL,
    NO_FIGURE,
    Figure,
    figures_in,
    interval_of,
    refusals_in,
    spreads,
)
from stego.lab.evaluation.table import cells
from stego.lab.reporting.findings import Findings
from stego.lab.reporting.history import History
from stego.lab.reporting.subjects import Subject

_LEFT_OUT = ("raw_bit_accuracy", "exact_texts")


@dataclass
class Group:
    subjects: list[Subject] = field(default_factory=list)
    findings: list[Findings] = field(default_factory=list)
    """Of those that have weights."""

    @property
    def name(self) -> str:
        return ", ".join(subject.name for subject in self.subjects)

    @property
    def histories(self) -> list[History]:
        return [subject.history for subject in self.subjects if subject.history]

    @property
    def steps(self) -> str:
        counts = sorted({history.steps for history in self.histories})
        return " to ".join(f"{count:,}" for count in counts[:1] + counts[1:][-1:])

    @property
    def seconds(self) -> float:
        return fmean(history.seconds for history in self.histories)

    @property
    def settings(self) -> dict[str, str]:
        if not (first := self.subjects[0].settings):
            return {}
        return {**first, "seed": ", ".join(x.settings.get("seed", "") for x in self.subjects)}

    def cells(self, specs: Sequence[str]) -> list[str]:
        """Formats the container's metrics, then each attack's, with the seeds' deviations."""
        if len(self.findings) == 1:
            return cells(self.findings[0].result, specs)
        container = self._cell(CONTAINER)
        if refused := refusals_in(each.result for each in self.findings):
            container += f", {refused:,} refused"
        return [container, *map(self._cell, specs)]

    @property
    def bits_and_times(self) -> str:
        return self._cell(MODEL)

    def intervals(self, spec: str) -> str:
        results = [each.result for each in self.findings[:1]]
        figures = (Figure(spec, metric) for metric in ("bit_accuracy", "exact", "tpr"))
        ends = ((x, interval_of(result, x)) for x in figures for result in results)
        return " / ".join(" to ".join(figure.texts(*own)) for figure, own in ends if own)

    def _cell(self, part: str) -> str:
        results = [each.result for each in self.findings]
        figures = spreads(results)

        def text(figure: Figure) -> str:
            if figure not in figures:
                return NO_FIGURE
            return " ± ".join(figure.texts(*figures[figure])) + "%" * ("%" in figure.title)

        shown = (x for x in figures_in(results) if x.part == part and x.metric not in _LEFT_OUT)
        return " / ".join(map(text, shown))


def grouped(examined: Iterable[tuple[Subject, Findings | None]]) -> list[Group]:
    groups: dict[object, Group] = {}
    for number, (subject, findings) in enumerate(examined):
        settings = {key: value for key, value in subject.settings.items() if key != "seed"}
        # Nets and samplers that were passed in Python may differ in ways that no setting shows.
        is_described = settings and "custom" not in map(settings.get, ("model.kind", "secret.kind"))
        group = groups.setdefault(frozenset(settings.items()) if is_described else number, Group())
        group.subjects.append(subject)
        group.findings += [findings] if findings else []
    return list(groups.values())
