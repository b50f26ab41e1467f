"""The answer of `layout` as one page, with no scripts and nothing to fetch."""

from collections.abc import Iterator
from html import escape

from perfmodel._design.layout.results import AccessCost, BufferReport, LayoutReport
from perfmodel._report import layout_words as words
from perfmodel._report.layout_picture import cell_text, groups, slot_labels

# Okabe and Ito's blue and vermilion, which colour-blind readers can tell apart.
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1b1b1b; background: #fff;
  max-width: 78rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.2rem; padding-top: 1rem; border-top: 1px solid #bbb; font-size: 1.2rem }
h3 { margin: 1.2rem 0 .3rem; font-size: 1rem }
p { margin: .4rem 0 }
table { border-collapse: collapse; margin: .8rem 0 }
th, td { padding: .15rem .7rem; border-bottom: 1px solid #ddd; white-space: pre-wrap }
.l { text-align: left } .r { text-align: right }
.sides { display: flex; flex-wrap: wrap; gap: 0 1.5rem; align-items: flex-start }
figure { margin: 0; max-width: 100%; overflow-x: auto }
.banks { table-layout: fixed; width: 38rem; margin: .2rem 0; font-size: 10px; line-height: 13px }
.banks th, .banks td { padding: 0; border: 1px solid #e4e4e4; text-align: center;
  white-space: nowrap; font-weight: normal }
.banks tr > th:first-child { width: 4rem }
.banks tbody { border-top: 2px solid #888 }
.first, .late { color: #fff } .first { background: #0072B2 } .late { background: #B84F00 }
span.first, span.late { padding: 0 .3rem }
"""
_KEY = (
    "<p>Each picture is an access's worst warp instruction. A column is a bank, a row is a "
    'wavefront and a number is a lane: <span class="first">served at once</span> or '
    '<span class="late">kept waiting</span>. A + marks lanes that share a word.</p>'
)


def layout_page(result: LayoutReport, title: str) -> str:
    """Every access's lanes on the banks, before and after, under the report's tables."""
    # A file's name may hold bytes that are not text.
    title = title.encode(errors="replace").decode()
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"{_tag('title', title)}<style>{_STYLE}</style></head><body>",
        _tag("h1", f"Shared memory of {title}"),
        _tag("p", ", ".join(f"{name} = {value}" for name, value in result.constants.items())),
        *(_tag("p", line) for line in words.summary(result)),
        _table(words.gpu_table(result)),
        *(_tag("p", note) for note in words.gpu_notes(result)),
        _KEY,
        *(part for buffer in result.buffers for part in _buffer(buffer)),
        _tag("h2", "Assumptions"),
        *(_tag("p", line) for line in result.assumptions),
        "</body></html>\n",
    ]
    return "\n".join(parts)


def _tag(name: str, text: str, attributes: str = "") -> str:
    """All text reaches the page through here, so that a user's names are never markup."""
    return f"<{name}{attributes}>{escape(text)}</{name}>"


def _table(content: words.Rows) -> str:
    header, rows, align = content

    def line(name: str, cells: list[str]) -> str:
        tags = (_tag(name, c, f' class="{side}"') for c, side in zip(cells, align, strict=True))
        return f"<tr>{''.join(tags)}</tr>"

    return f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"


def _buffer(buffer: BufferReport) -> Iterator[str]:
    yield _tag("h2", words.heading(buffer))
    yield from (_tag("p", line) for line in words.stage_ranges(buffer))
    if not buffer.given.accesses:
        return
    tables = (words.access_table(buffer), words.layout_table(buffer))
    yield f'<div class="sides">{"".join(map(_table, tables))}</div>'
    yield _tag("p", words.outcome(buffer))
    if words.changed(buffer):
        for label, code in words.code_lines(buffer.best):
            yield f"<p>{label}: {_tag('code', code)}</p>"
    for position, (given, best) in enumerate(words.pairs(buffer), 1):
        yield _tag("h3", f"Access {position}: {given.name}")
        after = _figure("After", best) if words.changed(buffer) else ""
        yield f'<div class="sides">{_figure("Before" if after else "As given", given)}{after}</div>'


def _figure(title: str, access: AccessCost) -> str:
    worst = access.worst
    caption = (
        f"{title}: {worst.wavefronts} for an ideal of {worst.ideal_wavefronts}, "
        f"in {words.instruction(access)}"
    )
    header = "".join(_tag("th", label) for label in ("bank", *slot_labels(access)))
    bodies = []
    for group in groups(access):
        label = _tag("th", group.label, f' rowspan="{len(group.wavefronts)}"')
        rows = (
            f"<tr>{label * (not turn)}{''.join(_cell(lanes, turn) for lanes in wavefront)}</tr>"
            for turn, wavefront in enumerate(group.wavefronts)
        )
        bodies.append(f"<tbody>{''.join(rows)}</tbody>")
    grid = f'<table class="banks"><thead><tr>{header}</tr></thead>{"".join(bodies)}</table>'
    return f"<figure>{_tag('figcaption', caption)}{grid}</figure>"


def _cell(lanes: tuple[int, ...], turn: int) -> str:
    marks = f' class="{"late" if turn else "first"}" title="lanes {", ".join(map(str, lanes))}"'
    return _tag("td", cell_text(lanes), marks if lanes else "")
