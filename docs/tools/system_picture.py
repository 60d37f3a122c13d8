"""The diagram of the system, as SVG."""

WIDTH, HEIGHT = 190, 84
INK = "#12303a"
COLOURS = {"confidential": "#fbe0d6", "holds no row": "#e9eef0", "safe to publish": "#d5efdc"}
# Each box's left, top, sort, title and lines of text.
BOXES = [
    (20, 20, "holds no row", "Request", "from a person, an ETL", "job or the calendar"),
    (290, 20, "holds no row", "Scheduler", "plans the run,", "hands out its tasks"),
    (560, 20, "holds no row", "Ledger", "records the ε spent,", "keeps to the budget"),
    (20, 190, "confidential", "Data", "Parquet or CSV,", "on disk or in a bucket"),
    (290, 190, "confidential", "Workers", "weigh the rows,", "add the noise"),
    (560, 190, "safe to publish", "Published run", "report, tables and", "privacy statement"),
    (830, 190, "safe to publish", "Readers", "use the files, HTTP,", "Python or the terminal"),
]
# Each arrow's start, end and label.
ARROWS = [
    (210, 62, 290, 62, "1. start"),
    (210, 232, 290, 232, "2. read"),
    (480, 62, 560, 62, "3. charge"),
    (480, 232, 560, 232, "4. publish"),
    (750, 232, 830, 232, "5. share"),
    (385, 104, 385, 190, "tasks, through a local pool or Celery and Redis"),
]


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {style}>{words}</text>'


def box(left: int, top: int, sort: str, title: str, *lines: str) -> list[str]:
    middle = left + WIDTH / 2
    return [
        f'<rect x="{left}" y="{top}" width="{WIDTH}" height="{HEIGHT}" rx="8" fill="{COLOURS[sort]}" stroke="{INK}"/>',
        text(middle, top + 26, title, 'font-size="16" font-weight="bold"'),
        *(text(middle, top + 49 + 19 * number, line) for number, line in enumerate(lines)),
    ]


def arrow(x1: int, y1: int, x2: int, y2: int, label: str) -> list[str]:
    line = f'<path d="M{x1} {y1}L{x2} {y2}" stroke="{INK}" stroke-width="1.5" marker-end="url(#head)"/>'
    if y1 == y2:
        return [line, text((x1 + x2) / 2, y1 - 10, label, 'font-size="13"')]
    return [line, text(x1 + 10, (y1 + y2) / 2, label, 'font-size="13" text-anchor="start"')]


def legend(number: int, sort: str) -> list[str]:
    top = 26 + 26 * number
    return [
        f'<rect x="860" y="{top}" width="18" height="18" rx="4" fill="{COLOURS[sort]}" stroke="{INK}"/>',
        text(886, top + 14, sort, 'text-anchor="start"'),
    ]


def system_svg() -> str:
    lines = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1040 294" font-family="sans-serif" font-size="14"'
        f' text-anchor="middle" fill="{INK}">',
        '<marker id="head" markerWidth="8" markerHeight="8" refX="8" refY="4" orient="auto">'
        '<path d="M0 0L8 4L0 8z"/></marker>',
        '<rect width="1040" height="294" rx="8" fill="white"/>',
        *(line for each in BOXES for line in box(*each)),
        *(line for each in ARROWS for line in arrow(*each)),
        *(line for each in enumerate(COLOURS) for line in legend(*each)),
        "</svg>\n",
    ]
    return "\n".join(lines)
