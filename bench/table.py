"""Rows, the shuffled rounds that fill them, and their Markdown."""

import random
import statistics
import sys
from dataclasses import dataclass, field
from typing import Callable, Optional

from ground import Site


@dataclass
class Row:
    title: str
    unit: str
    # The first is ours.
    subjects: list[str]
    measure: Callable[[Site, str], float]
    rounds: Optional[int] = None
    samples: dict[str, list[float]] = field(default_factory=dict)

    def run(self, site: Site, rounds: int) -> None:
        print(f"{self.title} ...", file=sys.stderr)
        for _ in range(min(rounds, self.rounds or rounds)):
            for subject in random.sample(self.subjects, len(self.subjects)):
                self.samples.setdefault(subject, []).append(self.measure(site, subject))

    def cell(self, subject: str) -> str:
        """The median, and for a peer how many times better we are, round by round."""
        if subject not in self.samples:
            return ""
        median = statistics.median(self.samples[subject])
        text = f"{median:,.0f}" if median >= 100 else f"{median:.3g}"
        if subject == self.subjects[0]:
            return text
        pairs = zip(self.samples[self.subjects[0]], self.samples[subject])
        ratios = sorted(a / b if self.unit.endswith("/s") else b / a for a, b in pairs)
        low, high = ratios[len(ratios) // 4], ratios[-1 - len(ratios) // 4]
        return f"{text}: **{statistics.median(ratios):.2f}x** ({low:.2f}–{high:.2f})"


def markdown(rows: list[Row], headings: dict[str, str]) -> str:
    subjects = list(dict.fromkeys(subject for row in rows for subject in row.subjects))
    lines = [["", *(headings.get(subject, subject) for subject in subjects)]]
    lines.append(["---"] * len(lines[0]))
    lines += [[f"{row.title}, {row.unit}", *map(row.cell, subjects)] for row in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
