"""Options and output that mean the same in every command."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

import typer
from pydantic import BaseModel

from perfmodel._files import check_writable

_R = TypeVar("_R", bound=BaseModel)

GPU_HELP = "A card's name (see `perfmodel gpus`) or the path of a spec file."

Gpu = Annotated[str, typer.Option("--gpu", metavar="GPU", help=GPU_HELP)]
OptionalGpu = Annotated[str | None, typer.Option("--gpu", metavar="GPU", help=GPU_HELP)]
Dtype = Annotated[
    str | None, typer.Option("--dtype", metavar="TYPE", help="fp32, fp16, int8 or uint8.")
]
Clock = Annotated[float | None, typer.Option(metavar="MHZ", help="Fix the SM clock.")]
Html = Annotated[str | None, typer.Option(metavar="FILE", help="Also write a chart.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON and nothing else.")]
Latex = Annotated[bool, typer.Option("--latex", help="Show the formulas as LaTeX.")]


def emit(result: _R, as_json: bool, render: Callable[[_R], str]) -> None:
    """Print a result as JSON or as text."""
    print(json.dumps(result.model_dump(mode="json"), indent=2) if as_json else render(result))


def warn(words: str) -> None:
    """Say that some input has no effect, without spoiling the result on standard output."""
    print(f"perfmodel: warning: {words}", file=sys.stderr)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Shows each step on standard error: on one line in a terminal, and line by line in a log."""
    in_place = sys.stderr.isatty()

    def show(message: str) -> None:
        line = f"\r{message[:79]:79}" if in_place else f"{message}\n"
        print(line, end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if in_place:
            print(f"\r{'':79}\r", end="", file=sys.stderr, flush=True)


def check_page(path: str | None) -> None:
    """Refuse a bad --html path before any work is done."""
    if path is not None:
        check_writable(path)


def write_page(path: str | None, result: Any) -> None:
    """Write the --html page, if one was asked for."""
    if path is not None:
        from perfmodel._report.figures import write_html

        write_html(path, result)
        print(f"Wrote {path}", file=sys.stderr)
