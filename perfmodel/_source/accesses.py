"""Adds a sample's requests up into the accesses of a Workload."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from perfmodel._source.program import Array, Place
from perfmodel._source.sampling import Sample
from perfmodel._source.trace import Request, Site, Trace, distinct_rows
from perfmodel._warp.costs import BANKS, WORD_BYTES
from perfmodel._workload import Access, Collisions, Operation, Space


class Key(NamedTuple):
    """What the requests of one access have in common."""

    phase: int
    place: Place
    space: Space
    op: Operation
    width_bytes: int
    asynchronous: bool
    buffer: str
    """The pointer that a global access goes through."""
    collisions: Collisions = "serial"


def accesses(sample: Sample, key_of: Callable[[Site, Request], Key]) -> dict[Key, Access]:
    """One access for each key."""
    parts: dict[Key, dict[int, list[Array]]] = defaultdict(dict)
    for (trace, _, _), weights in zip(sample.runs, sample.weights, strict=True):
        tables: dict[tuple[int, int], Array] = {}
        for site, requests in trace.requests.items():
            part = parts[key_of(site, requests[0])]
            for request in requests:
                found = request.patterns
                # Unrolled code asks for the same patterns at many offsets.
                if (id(found), id(request.weight)) not in tables:
                    tables[id(found), id(request.weight)] = _counts(trace, request, weights)
                counts = tables[id(found), id(request.weight)]
                if site.space == "global" and (words := request.offset_bytes // WORD_BYTES % BANKS):
                    counts = counts[:, np.arange(BANKS) - words]
                entry = part.setdefault(id(found), [found.rows, 0])
                entry[1] = entry[1] + counts
    return {key: _merged(key, list(part.values())) for key, part in parts.items()}


def _counts(trace: Trace, request: Request, weights: Array) -> Array:
    found = request.patterns
    cells = trace.whole(found.row * BANKS + found.base // WORD_BYTES % BANKS)
    times = trace.whole(request.weight * (found.lanes > 0) * weights[:, None])
    return np.bincount(cells.ravel(), times.ravel(), len(found.rows) * BANKS).reshape(-1, BANKS)


def _merged(key: Key, parts: list[list[Array]]) -> Access:
    rows, counts = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    lanes, row = distinct_rows(rows)
    totals = np.zeros((len(lanes), BANKS))
    np.add.at(totals, row, counts)
    used = totals.any(axis=1)
    origin = f"{key.place} {key.buffer}".rstrip()
    return Access(
        origin,
        key.space,
        key.op,
        key.width_bytes,
        lanes[used],
        totals[used],
        key.asynchronous,
        key.collisions,
    )
