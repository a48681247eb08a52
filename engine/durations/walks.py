"""Multiplex node2vec: the paper's walks (equation 1) and skip-gram objective (2 and 3)."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from windthrow.engine.durations.layers import Layer
from windthrow.engine.models.rows import Array

_NEGATIVES = 3


def walk(
    layers: Sequence[Layer],
    areas: int,
    *,
    alpha: float,
    beta: float,
    repeats: int = 10,
    length: int = 8,
    seed: int = 0,
) -> tuple[Array, Array]:
    """The areas visited and the layers used, by start, repeat and step; -1 where none can be.

    An edge's chance is its weight times `alpha` in the walk's present layer, and times `beta` in
    any other. Step 0 is the start, in a layer drawn by the area's total weight there.
    """
    source, target, weight = (np.concatenate(parts) for parts in zip(*layers, strict=True))
    layer = np.repeat(np.arange(len(layers)), [len(edges.source) for edges in layers])
    order = np.argsort(source, kind="stable")
    sizes = np.bincount(source * len(layers) + layer, minlength=areas * len(layers))
    offsets, reach = np.r_[0, np.cumsum(sizes)], np.r_[0.0, np.cumsum(weight[order])]
    visited, used = np.full((2, areas, repeats, length + 1), -1, np.int32)
    _walk(offsets, reach, target[order], layer[order], alpha, beta, seed, visited, used)
    return visited, used


@njit(cache=True, nogil=True, inline="always")
def _draw(state: int) -> tuple[int, float]:
    """Knuth's 64-bit congruential generator. Threads cannot share NumPy's state repeatably."""
    state = state * 6364136223846793005 + 1442695040888963407
    return state, ((state >> 11) & (2**53 - 1)) / 2.0**53


@njit(cache=True, nogil=True, inline="always")
def _stream(seed: int, area: int) -> int:
    """A state of the area's own, so that its draws do not depend on any other's."""
    state = _draw(_draw(seed)[0] + area)[0]
    state = _draw(state ^ (state >> 29))[0]
    return state ^ (state >> 32)


@njit(cache=True, nogil=True, inline="always")
def _edge_at(reach: Array, first: int, stop: int, place: float) -> int:
    while stop - first > 1:
        middle = (first + stop) >> 1
        first, stop = (middle, stop) if reach[middle] <= place else (first, middle)
    return first


@njit(cache=True, nogil=True)
def _walk(
    offsets: Array,
    reach: Array,
    target: Array,
    layer: Array,
    alpha: float,
    beta: float,
    seed: int,
    visited: Array,
    used: Array,
) -> None:
    """Edges are sorted by area and layer, and `reach` is the running total of their weights."""
    areas, repeats, steps = visited.shape
    layers = (len(offsets) - 1) // areas
    for start in range(areas):
        if offsets[start * layers] == offsets[(start + 1) * layers]:
            continue
        state = _stream(seed, start)
        for repeat in range(repeats):
            area, present = start, 0
            for step in range(steps):
                first, stop = offsets[area * layers], offsets[(area + 1) * layers]
                state, chance = _draw(state)
                total = reach[stop] - reach[first]
                if step == 0:
                    present = layer[_edge_at(reach, first, stop, reach[first] + chance * total)]
                else:
                    own_from = reach[offsets[area * layers + present]]
                    own = reach[offsets[area * layers + present + 1]] - own_from
                    drawn = chance * (alpha * own + beta * (total - own))
                    if drawn <= alpha * own:
                        place = own_from + drawn / alpha
                    else:
                        place = reach[first] + (drawn - alpha * own) / beta
                        place += own * (place >= own_from)
                    edge = _edge_at(reach, first, stop, place)
                    area, present = target[edge], layer[edge]
                visited[start, repeat, step], used[start, repeat, step] = area, present


@njit(cache=True, nogil=True, fastmath=True)
def skip_gram(
    visited: Array, vectors: Array, context: Array, rate: float, context_rate: float, seed: int
) -> None:
    """One pass of gradient ascent, in place, with negative sampling for the softmax.

    The context of an area is what the walks from it visit.
    """
    areas, repeats, steps = visited.shape
    for area in range(areas):
        if visited[area, 0, 0] < 0:
            continue
        state = _stream(~seed, area)
        for visit in range(repeats * (steps - 1)):
            other = np.int64(visited[area, visit % repeats, 1 + visit // repeats])
            for sample in range(_NEGATIVES + 1):
                score = np.float32(0)
                for n in range(vectors.shape[1]):
                    score += vectors[area, n] * context[other, n]
                error = (sample == 0) - 1 / (1 + np.exp(min(-float(score), 20.0)))
                own, theirs = np.float32(rate * error), np.float32(context_rate * error)
                for n in range(vectors.shape[1]):
                    vectors[area, n] += own * context[other, n]
                if context_rate:
                    for n in range(vectors.shape[1]):
                        context[other, n] += theirs * vectors[area, n]
                state, chance = _draw(state)
                other = np.int64(chance * areas)
