"""A document as plain text, 80 columns wide."""

import re

from perfmodel._formula import Step
from perfmodel._report.document import (
    Block,
    Bullets,
    Code,
    Document,
    ForExport,
    Group,
    Heading,
    OnPage,
    Steps,
    Table,
    Text,
)
from perfmodel._report.text import NO_BREAK, result_text, table, wrap

# A name from a user's file must not move the cursor or recolour the terminal.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def as_text(document: Document, latex: bool = False) -> str:
    """The blocks, a blank line between each. With `latex`, formulas are shown as LaTeX."""
    text = "\n\n".join(filter(None, (_block(block, latex) for block in document)))
    return _CONTROLS.sub("?", text).replace(NO_BREAK, " ")


def _block(block: Block, latex: bool) -> str:
    match block:
        case str():
            return wrap(block)
        case Text():
            return wrap(block.text, block.indent, block.hanging)
        case Heading():
            return wrap(block.whole, hanging="  ")
        case Bullets() if block:
            return "\n".join([wrap(block.title), *(wrap(item, "  - ") for item in block.items)])
        case Table() if block:
            return table(block.header, block.rows, block.align)
        case Steps():
            return "\n".join(_step(item, latex) for item in block.items)
        case Code():
            return block.text
        case Group() if not isinstance(block, OnPage | ForExport):
            return "\n".join(filter(None, (_block(inner, latex) for inner in block.blocks)))
    return ""


def _step(item: Step, latex: bool) -> str:
    formula = f"  {item.latex}" if latex else wrap(f"{item.name} = {item.formula}", "  ", " " * 8)
    result = f"{result_text(item)} {item.unit}".rstrip()
    if item.substituted == result_text(item):
        # It was counted, or looked up: there is no arithmetic to show.
        numbers = wrap(f"= {result}", " " * 6)
        if item.formula == item.substituted and not latex:
            formula, numbers = wrap(f"{item.name} = {result}", "  ", " " * 8), ""
    else:
        numbers = wrap(f"= {item.substituted} = {result}", " " * 6, " " * 8)
    return "\n".join(filter(None, [wrap(item.why, "  # ", "  # "), formula, numbers]))
