"""The `layout` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from perfmodel._cli import values
from perfmodel._cli.common import GPU_HELP, Json, check_page, emit
from perfmodel._errors import CheckError, InputError
from perfmodel._files import write_text


def layout(
    plan: Annotated[str, typer.Argument(metavar="FILE.toml", help="The plan.")],
    gpus: Annotated[
        list[str] | None,
        typer.Option("--gpu", metavar="GPU", help=f"{GPU_HELP} Replaces the plan's; repeatable."),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Change a constant; repeatable."),
    ] = None,
    check: Annotated[
        bool,
        typer.Option("--check", help="Exit 1 if the plan as given has a conflict or cannot run."),
    ] = False,
    html: Annotated[
        str | None,
        typer.Option("--html", metavar="FILE", help="Also draw every access on a page."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Price a shared-memory plan and search for better layouts.

    \b
    Example:
      perfmodel layout plan.toml --check

    \b
    The smallest plan, in which row and col give each lane's first element:
      gpu = "a100"
      threads = 128
      [[buffer]]
      name = "k"
      dtype = "fp16"
      rows = 64
      cols = 128
      [[buffer.access]]
      op = "ldmatrix"
      row = "lane % 16"
      col = "lane / 16 * 8"
    """
    from perfmodel._design.layout.review import layout
    from perfmodel._report.layout import render_layout
    from perfmodel._report.layout_page import layout_page

    check_page(html)
    result = layout(plan, gpu=gpus or None, constants=values.assignments(assignments, "D=64"))
    if html is not None and Path(html).exists() and Path(html).samefile(plan):
        raise InputError("--html would overwrite the plan. Give another name, such as plan.html.")
    emit(result, as_json, render_layout)
    if html is not None:
        write_text(html, layout_page(result, Path(plan).name))
        print(f"Wrote {html}", file=sys.stderr)
    if check and result.problems:
        sys.stdout.flush()
        raise CheckError("\n  ".join([f"{plan} fails the check:", *result.problems]))
