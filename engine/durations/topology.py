"""The paper's statistics of a network (its Table 2), which ignore the weights."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from scipy.sparse.linalg import eigsh

from windthrow.engine.durations.layers import Layer
from windthrow.engine.models.rows import Array

# Closeness and clustering are averaged over at most this many nodes, evenly spaced.
_SAMPLE = 300


def describe(layers: dict[str, Layer], areas: int) -> pd.DataFrame:
    """A row for each layer, and one for the graph that couples an area's nodes in all layers."""
    graphs = {
        name: sparse.csr_array((np.ones(len(n.source)), (n.source, n.target)), (areas, areas))
        for name, n in layers.items()
    }
    coupling = sparse.kron(1 - np.eye(len(graphs)), sparse.eye_array(areas), format="csr")
    coupling.eliminate_zeros()
    whole = sparse.csr_array(sparse.block_diag(list(graphs.values())) + coupling)
    rows = [
        {"layer": name, "nodes": areas, "edges": graph.nnz // 2, "coupling_edges": 0}
        | centralities(graph)
        for name, graph in graphs.items()
    ]
    sizes = {"nodes": whole.shape[0], "edges": sum(row["edges"] for row in rows)}
    total = {"layer": "multiplex", **sizes, "coupling_edges": coupling.nnz} | centralities(whole)
    return pd.DataFrame([*rows, total])


def centralities(graph: sparse.csr_array) -> dict[str, float]:
    """Means over the nodes, defined as in NetworkX."""
    nodes, degree = graph.shape[0], graph.sum(axis=1)
    chosen = np.unique(np.linspace(0, nodes - 1, _SAMPLE).round().astype(int))
    distance = shortest_path(graph, unweighted=True, indices=chosen)
    reached = np.isfinite(distance).sum(axis=1) - 1
    closeness = _ratio(reached**2, np.nan_to_num(distance, posinf=0).sum(axis=1) * (nodes - 1))
    rows, own = graph[chosen], degree[chosen]
    paths = rows @ graph
    pairs, triangles = own * (own - 1) / 2, paths.multiply(rows).sum(axis=1) / 2
    squares = (paths.power(2) - paths).sum(axis=1) / 2 - pairs
    possible = (own - 1) * (rows @ degree) - 2 * pairs - 2 * triangles - squares
    leading = eigsh(graph, 1, which="LA", v0=degree + 1)[1] if graph.nnz else np.nan
    return {
        "degree_centrality": float(degree.mean() / max(nodes - 1, 1)),
        "closeness_centrality": float(closeness.mean()),
        "eigenvector_centrality": float(np.abs(leading).mean()),
        "clustering": float(_ratio(triangles, pairs).mean()),
        "square_clustering": float(_ratio(squares, possible).mean()),
    }


def _ratio(above: Array, below: Array) -> Array:
    return np.divide(above, below, out=np.zeros(len(above)), where=below > 0)
