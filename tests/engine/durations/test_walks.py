import networkx as nx
import numpy as np
import pytest
import shapely
from scipy import sparse
from scipy.stats import chisquare

from windthrow.engine.durations import layers, topology
from windthrow.engine.durations.design import Design
from windthrow.engine.durations.network import Network
from windthrow.engine.durations.walks import walk

DESIGN = Design(
    horizon_hours=3,
    window_hours=6,
    history_hours=12,
    alpha=0.8,
    beta=0.2,
    neighbours=4,
    dimensions=8,
    text_dimensions=4,
)


def random_weights(seed, count=3, areas=6):
    rng, shape = np.random.default_rng(seed), (count, areas, areas)
    upper = np.triu(rng.uniform(0.2, 3, shape) * (rng.random(shape) < 0.5), 1)
    return upper + upper.transpose(0, 2, 1)


def as_layer(weights):
    source, target = np.nonzero(weights)
    return layers.Layer.undirected(source, target, weights[source, target])


def links(layer):
    return {(a, b): w for a, b, w in zip(*layer, strict=True) if a < b}


@pytest.mark.parametrize(("alpha", "beta"), [(0.8, 0.2), (1, 1), (0.1, 2), (1, 0)])
def test_walk_frequencies_match_equation_1(alpha, beta):
    weights = random_weights(1)
    area, layer = walk(list(map(as_layer, weights)), 6, alpha=alpha, beta=beta, repeats=4000)
    counts = np.zeros((3, 6, 3, 6))
    np.add.at(counts, (layer[..., :-1], area[..., :-1], layer[..., 1:], area[..., 1:]), 1)
    factor = np.where(np.eye(3), alpha, beta)
    wanted = np.einsum("lm,mvw->lvmw", factor, weights)
    wanted *= counts.sum((2, 3), keepdims=True) / np.maximum(
        wanted.sum((2, 3), keepdims=True), 1e-9
    )
    assert counts[wanted == 0].sum() == 0
    assert chisquare(counts[wanted > 0], wanted[wanted > 0]).pvalue > 0.01


def test_an_area_without_links_has_no_walk():
    weights = random_weights(2)
    weights[:, 3], weights[:, :, 3] = 0, 0
    area, _ = walk(list(map(as_layer, weights)), 6, alpha=1, beta=1)
    assert (area[3] == -1).all()
    assert set(np.delete(area, 3, axis=0).ravel()) == {0, 1, 2, 4, 5}


def test_lines_link_every_two_areas_that_they_reach():
    areas = shapely.box(np.arange(4), 0, np.arange(4) + 1, 1)
    lines = shapely.linestrings([[(0.5, 0.5), (2.5, 0.5)], [(0.5, 0.2), (1.5, 0.2)]])
    assert links(layers.crossed(areas, lines)) == {(0, 1): 2, (0, 2): 1, (1, 2): 1}


def test_shared_and_similar_links():
    positions = layers.on_sphere(np.arange(4.0), np.zeros(4))
    shared = layers.shared(np.array([3, 0, 2, 5]), positions, 8)
    assert links(shared) == {(0, 2): 2, (0, 3): 3, (2, 3): 2}
    similar = layers.similar(np.array([[0, 0], [3, 4], [np.nan, np.nan], [3, 5]]), 1)
    assert links(similar) == {(0, 1): 1 / 6, (1, 3): 1 / 2}


def test_a_storm_over_3000_areas_stays_sparse():
    positions = layers.on_sphere(*np.random.default_rng(0).uniform(0, 40, (2, 3000)))
    assert 3000 * 8 <= len(layers.shared(np.ones(3000), positions, 8).source) <= 3000 * 16


@pytest.mark.parametrize("seed", range(3))
def test_statistics_agree_with_networkx(seed):
    graph = nx.gnp_random_graph(25, 0.15 + 0.1 * seed, seed=seed)
    found = topology.centralities(sparse.csr_array(nx.to_numpy_array(graph)))
    measures = (
        nx.degree_centrality(graph),
        nx.closeness_centrality(graph),
        nx.eigenvector_centrality(graph, max_iter=5000, tol=1e-10),
        nx.clustering(graph),
        nx.square_clustering(graph),
    )
    assert list(found.values()) == pytest.approx([np.mean([*m.values()]) for m in measures], 1e-4)


def test_nodes_and_coupling_edges_are_counted_as_in_the_paper():
    ring = layers.Layer.undirected(np.arange(233), np.roll(np.arange(233), 1), np.ones(233))
    whole = topology.describe(dict.fromkeys("abcdefgh", ring), 233).iloc[-1]
    assert (whole["nodes"], whole["coupling_edges"], whole["edges"]) == (1864, 13048, 1864)


def test_embeddings_share_their_axes_from_day_to_day():
    rng, group = np.random.default_rng(0), np.arange(40) % 2

    def day(sides):
        return {"weather": 10 * sides[:, None] + rng.standard_normal((40, 3))}

    network = Network.fit([day(group) for _ in range(8)], {}, np.zeros((40, 3)), DESIGN)
    first, moved = network.embed(day(group))[:, :8], group.copy()
    axis = first[group == 1].mean(0) - first[group == 0].mean(0)
    moved[0] = 1
    before, after = first @ axis, network.embed(day(moved))[:, :8] @ axis
    assert after[1:][group[1:] == 0].max() < after[group == 1].min()
    assert after[0] - before[0] > np.abs(after - before)[1:].max()
