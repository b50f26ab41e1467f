"""The answer of `layout` as text."""

from collections.abc import Iterator

from perfmodel._design.layout.results import BufferReport, LayoutReport
from perfmodel._report import layout_words as words
from perfmodel._report.layout_picture import draw, worst_group
from perfmodel._report.text import COLUMNS, bullets, paragraphs, table, wrap


def render_layout(result: LayoutReport) -> str:
    """The verdict, the cards, then each buffer with its worst access drawn."""
    drawn: dict[str, str] = {}
    return paragraphs(
        "\n".join(wrap(line, hanging="  ") for line in words.summary(result)),
        table(*words.gpu_table(result)),
        "\n".join(wrap(note, hanging="  ") for note in words.gpu_notes(result)),
        *(part for buffer in result.buffers for part in _buffer(buffer, drawn)),
        bullets("Assumptions", result.assumptions),
    )


def _buffer(buffer: BufferReport, drawn: dict[str, str]) -> Iterator[str]:
    lines = [wrap(words.heading(buffer), "== ")]
    yield "\n".join(lines + [wrap(line, "   ") for line in words.stage_ranges(buffer)])
    if not buffer.given.accesses:
        return
    yield table(*words.access_table(buffer))
    yield "\n".join(
        wrap(f"Access {position}: {words.collision(access)}", hanging="  ")
        for position, access in enumerate(buffer.given.accesses, 1)
        if access.ways > 1
    )
    if words.changed(buffer) or buffer.alternatives:
        yield table(*words.layout_table(buffer))
    yield wrap(words.outcome(buffer))
    if words.changed(buffer):
        yield "\n".join(_code(label, code) for label, code in words.code_lines(buffer.best))
    if not buffer.given.conflict_free:
        yield _picture(buffer, drawn)


def _code(label: str, code: str) -> str:
    start = f"  {label + ':':<6}"
    # Only TOML's triple quotes may span lines.
    return wrap(code if len(start + code) <= COLUMNS else code.replace('"', '"""'), start)


def _picture(buffer: BufferReport, drawn: dict[str, str]) -> str:
    """The access that loses most. `drawn` holds earlier pictures, so that none comes twice."""
    position, (given, best) = max(
        enumerate(words.pairs(buffer), 1),
        key=lambda item: item[1][0].wavefronts - item[1][0].ideal_wavefronts,
    )
    before = worst_group(given)
    sides = [("Before", given, before)]
    if words.changed(buffer):
        sides.append(("After", best, worst_group(best, before.lanes)))
    grids = [draw(access, group) for _, access, group in sides]
    first = drawn.setdefault("\n".join(grids), buffer.name)
    if first != buffer.name:
        return wrap(f"The lanes of access {position} fall on the banks as drawn for {first}.")
    lines = [f"Lanes on banks in access {position}{' (+ marks a shared word)' * ('+' in grids[0])}"]
    for (title, access, group), grid in zip(sides, grids, strict=True):
        lines += [wrap(f"{title}: {group.label} of {words.instruction(access)}", "  "), grid]
    return "\n".join(lines)
