"""Results as an SVG: for each measure, a bar for warden and one for each peer."""

import statistics
from html import escape
from itertools import groupby

from rows import show

WIDTH, LEFT, LONGEST, LINE = 800, 290, 380, 20
OURS, THEIRS = "#0b62a4", "#9aa5ae"


def text(x, y, words, more=""):
    return f'<text x="{x:.0f}" y="{y + 14}"{more}>{escape(words.replace("`", ""))}</text>'


def draw(rows):
    shapes, y = [], 12
    for (what, unit), group in groupby(rows, lambda row: (row.what, row.unit)):
        group = list(group)
        bars = [("warden", group[0].ours), *((row.peer, row.theirs) for row in group)]
        scale = LONGEST / max(max(values) for _, values in bars)
        better = "more" if unit == "a second" else "less"
        shapes.append(text(12, y, f"{what} ({better} is better)", ' font-weight="bold"'))
        for name, values in bars:
            y += LINE
            median, fill = statistics.median(values), OURS if name == "warden" else THEIRS
            low, high = LEFT + min(values) * scale, LEFT + max(values) * scale
            shapes += [
                text(LEFT - 8, y, name, ' text-anchor="end"'),
                f'<path d="M{LEFT} {y + 3}h{median * scale:.1f}v14H{LEFT}" fill="{fill}"/>',
                f'<path d="M{low:.1f} {y + 10}H{high:.1f}" stroke="#000"/>',
                text(high + 6, y, show(median, unit)),
            ]
        y += LINE + 14
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" role="img"'
    head += f' viewBox="0 0 {WIDTH} {y}" font-family="sans-serif" font-size="13">'
    title, ground = (
        "<title>warden beside its peers</title>",
        f'<path d="M0 0H{WIDTH}V{y}H0" fill="#fff"/>',
    )
    return "\n".join([head, title, ground, *shapes, "</svg>\n"])
