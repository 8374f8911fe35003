"""Rows, the shuffled rounds that fill them, and their Markdown."""

import random
import statistics
import sys
import time
from dataclasses import dataclass, field
from typing import Callable, NamedTuple, Optional

from ground import Site


class Ratio(NamedTuple):
    """How many times better one subject is than another: the rounds' median, and quartiles."""

    median: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"**{self.median:.2f}x** ({self.low:.2f}–{self.high:.2f})"


@dataclass
class Row:
    title: str
    unit: str
    # The first is ours.
    subjects: list[str]
    measure: Callable[[Site, str], float]
    rounds: Optional[int] = None
    # With a base, every subject is compared with it. Without, ours is compared with every other.
    base: Optional[str] = None
    # The least that (subject, other) should reach.
    targets: dict[tuple[str, str], float] = field(default_factory=dict)
    # If set, a sample's last timed program moves this much, and its CPU time gets a row too.
    gibibytes: float = 0
    samples: dict[str, list[float]] = field(default_factory=dict)

    def run(self, site: Site, rounds: int) -> list["Row"]:
        began = time.monotonic()
        cpu = Row(f"{self.title}: CPU time", "s/GiB", self.subjects, self.measure, base=self.base)
        for _ in range(min(rounds, self.rounds or rounds)):
            for subject in random.sample(self.subjects, len(self.subjects)):
                self.samples.setdefault(subject, []).append(self.measure(site, subject))
                if self.gibibytes:
                    cpu.samples.setdefault(subject, []).append(site.cpu_seconds / self.gibibytes)
        cells = " | ".join(map(self.cell, self.subjects))
        print(f"{self.title}, in {time.monotonic() - began:.0f} s: {cells}", file=sys.stderr)
        return [self, cpu] if self.gibibytes else [self]

    def ratio(self, subject: str, other: str) -> Ratio:
        pairs = zip(self.samples[subject], self.samples[other])
        ratios = sorted(a / b if self.unit.endswith("/s") else b / a for a, b in pairs)
        quarter = len(ratios) // 4
        return Ratio(statistics.median(ratios), ratios[quarter], ratios[-1 - quarter])

    def label(self) -> str:
        return f"{self.title}, {self.unit}" + (f" (rounds: {self.rounds})" if self.rounds else "")

    def cell(self, subject: str) -> str:
        if subject not in self.samples:
            return ""
        median = statistics.median(self.samples[subject])
        text = f"{median:,.0f}" if median >= 100 else f"{median:.3g}"
        pair = (subject, self.base) if self.base else (self.subjects[0], subject)
        return text if pair[0] == pair[1] else f"{text}: {self.ratio(*pair)}"


def table(heading: list[str], lines: list[list[str]]) -> str:
    return "".join(
        f"| {' | '.join(line)} |\n" for line in [heading, ["---"] * len(heading), *lines]
    )


def markdown(rows: list[Row], headings: dict[str, str]) -> str:
    subjects = list(dict.fromkeys(subject for row in rows for subject in row.subjects))
    return table(
        ["", *(headings.get(subject, subject) for subject in subjects)],
        [[row.label(), *map(row.cell, subjects)] for row in rows],
    )


def shortfalls(rows: list[Row], headings: dict[str, str]) -> str:
    targets = [(row, *target) for row in rows for target in row.targets.items()]
    missed = [
        [
            row.title,
            *(headings.get(name, name) for name in pair),
            f"{least}x",
            str(row.ratio(*pair)),
        ]
        for row, pair, least in targets
        if row.ratio(*pair).median < least
    ]
    summary = f"{len(targets) - len(missed)} of {len(targets)} targets are met."
    heading = ["Missed", "By", "Against", "Target", "Measured"]
    return f"{summary}\n\n{table(heading, missed)}" if missed else summary
