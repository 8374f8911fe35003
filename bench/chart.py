"""Draws, as SVG, how many times better than a row's base some subjects are."""

import math
from html import escape

from table import Row

COLOURS = ["#1f6feb", "#e36209", "#8c959f"]
LEFT, WIDTH, BAR, TOP = 270, 470, 9, 44
TICKS = [0.5, 1, 2, 4, 8, 16, 32]


def position(ratio: float) -> float:
    held = min(max(ratio, TICKS[0]), TICKS[-1])
    return round(LEFT + WIDTH * math.log(held / TICKS[0], TICKS[-1] / TICKS[0]), 1)


def text(x: float, y: float, words: str, anchor: str = "start", size: int = 12) -> str:
    plain = escape(words.replace("`", ""))
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" font-size="{size}">{plain}</text>'


def line(start: tuple[float, float], end: tuple[float, float], colour: str, width: int = 1) -> str:
    path = "M{} {}L{} {}".format(*start, *end)
    return f'<path d="{path}" stroke="{colour}" stroke-width="{width}"/>'


def draw(rows: list[Row], subjects: dict[str, str], base: str) -> str:
    """`subjects` gives each one's label. A thin line spans the quartiles."""
    step = BAR * len(subjects) + 10
    bottom = TOP + step * len(rows)
    parts = []
    for tick in TICKS:
        shade = "#24292f" if tick == 1 else "#d0d7de"
        parts.append(line((position(tick), TOP - 8), (position(tick), bottom), shade))
        parts.append(text(position(tick), bottom + 14, f"{tick}x", "middle"))
    for index, (subject, label) in enumerate(subjects.items()):
        x = LEFT + 150 * index
        parts += [line((x, 16), (x + 14, 16), COLOURS[index], BAR), text(x + 20, 20, label)]
        for number, row in enumerate(rows):
            y, ratio = TOP + step * number + BAR * index, row.ratio(subject, base)
            parts.append(
                line((position(1), y), (position(ratio.median), y), COLOURS[index], BAR - 1)
            )
            parts.append(line((position(ratio.low), y), (position(ratio.high), y), "#24292f"))
            end = position(max(ratio.high, 1)) + 4
            parts.append(text(end, y + 3, f"{ratio.median:.1f}", size=9))
    for number, row in enumerate(rows):
        parts.append(text(LEFT - 6, TOP + step * number + BAR + 4, row.title, "end"))
    size = f'width="{LEFT + WIDTH + 40}" height="{bottom + 24}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">'
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])
