"""The `choices` command."""

from typing import Annotated

import typer

import perfmodel
from perfmodel._cli import values
from perfmodel._cli.common import (
    Clock,
    Dtype,
    Gpu,
    Html,
    Json,
    check_page,
    emit,
    progress,
    write_page,
)
from perfmodel._cli.predict import K, Kernel, M, N, Set, Size


def choices(
    kernel: Kernel,
    gpu: Gpu,
    dtype: Dtype = None,
    size: Size = None,
    m: M = None,
    n: N = None,
    k: K = None,
    set_: Set = None,
    clock: Clock = None,
    measure: Annotated[bool, typer.Option("--measure", help="Also run each on this GPU.")] = False,
    html: Html = None,
    as_json: Json = False,
) -> None:
    """Show what each design choice of a kernel takes and gains.

    \b
    Example:
      perfmodel choices --kernel attention --gpu a100 --set head_dim=128
    """
    from perfmodel._report.choices import render_choices

    check_page(html)
    with progress() as show:
        result = perfmodel.choices(
            kernel,
            gpu,
            dtype=dtype,
            size=size,
            m=m,
            n=n,
            k=k,
            settings=values.settings(set_),
            clock_mhz=clock,
            measure=measure,
            progress=show,
        )
    write_page(html, result)
    emit(result, as_json, render_choices)
