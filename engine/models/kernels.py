"""The two kernel classifiers of Tervo et al. (2021), exact on small tables.

A larger table is described by its kernel with `LANDMARKS` of its rows (the Nyström method), so
time and memory grow with the rows and not with their square.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax

from windthrow.engine.models.quiet import quietly
from windthrow.engine.models.rows import Array

EXACT_SVC_ROWS = 5000
EXACT_GP_ROWS = 1500
LANDMARKS = 500
_TUNING_ROWS = 240
_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Kernel:
    """'rbf' is exp(-gamma |a - b|²); 'product' is (offset + a·b) exp(-gamma |a - b|₁)."""

    kind: str
    gamma: float
    offset: float = 0.0

    def __call__(self, a: Array, b: Array) -> Array:
        if self.kind == "rbf":
            squared = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T
            return np.exp(-self.gamma * np.maximum(squared, 0))
        return (self.offset + a @ b.T) * np.exp(-self.gamma * cdist(a, b, "cityblock"))


@dataclass(frozen=True)
class Expansion:
    """kernel(z, centres) @ weights + bias."""

    kernel: Kernel
    centres: Array
    weights: Array
    bias: Array

    def __call__(self, z: Array, dtype: type = np.float64) -> Array:
        result: Array = np.empty((len(z), self.weights.shape[1]), dtype)
        for start in range(0, len(z), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            result[block] = self.kernel(z[block], self.centres) @ self.weights + self.bias
        return result

    @classmethod
    def basis(cls, kernel: Kernel, centres: Array) -> Self:
        """Features whose dot product is the kernel; exactly so for the centres themselves."""
        values, vectors = np.linalg.eigh(kernel(centres, centres))
        kept = values > 1e-9 * values[-1]
        return cls(kernel, centres, vectors[:, kept] / np.sqrt(values[kept]), np.zeros(1))

    def then(self, linear: Any) -> Expansion:
        """This basis, followed by a linear model fitted on it."""
        weights = self.weights @ linear.coef_.T
        return Expansion(self.kernel, self.centres, weights, np.asarray(linear.intercept_, float))


def _some(count: int, most: int) -> Array:
    return np.random.default_rng(0).permutation(count)[:most]


def _hinge(z: Array, target: Array, penalty: float) -> Any:
    """A linear support vector machine by averaged stochastic descent."""
    from sklearn.linear_model import SGDClassifier

    alpha = 1 / (penalty * len(z))
    rate = {"learning_rate": "constant", "eta0": 0.5 / float((z[:1000] ** 2).sum(axis=1).mean())}
    machine = SGDClassifier(alpha=alpha, average=True, max_iter=8, tol=None, random_state=0, **rate)
    return machine.fit(z, target)


def _platt(score: Array, target: Array) -> Array:
    from sklearn.linear_model import LogisticRegression

    curve = LogisticRegression().fit(score.reshape(-1, 1), target)
    return np.array([curve.intercept_[0], curve.coef_[0, 0]], float)


def _support_vectors(z: Array, target: Array, **settings: Any) -> tuple[Any, Array]:
    """An exact machine, and Platt's curve from its cross-validated scores."""
    from sklearn.model_selection import cross_val_predict
    from sklearn.svm import SVC

    machine = SVC(max_iter=2_000_000, **settings).fit(z, target)
    if np.bincount(target).min() < 3:
        return machine, _platt(machine.decision_function(z), target)
    score = cross_val_predict(machine, z, target, cv=3, method="decision_function")
    return machine, _platt(score, target)


@dataclass(frozen=True)
class TwoStageSvc:
    """An RBF machine finds damage, and a dot-product one tells high damage from low.

    `severity` is the second machine's bias and weights, or None with one class of damage.
    """

    damage: Expansion
    damage_curve: Array
    severity: Array | None
    severity_curve: Array | None

    @classmethod
    def fit(cls, z: Array, y: Array, *, penalty: float = 1.0, width: float = 1.0) -> Self:
        kernel, damaging = Kernel("rbf", 1 / (width * z.shape[1])), (y > 0).astype(int)
        exact = len(z) <= EXACT_SVC_ROWS
        if exact:
            svc, curve = _support_vectors(z, damaging, C=penalty, gamma=kernel.gamma)
            damage = Expansion(kernel, svc.support_vectors_, svc.dual_coef_.T, svc.intercept_)
        else:
            basis = Expansion.basis(kernel, z[_some(len(z), LANDMARKS)])
            features = basis(z, np.float32)
            linear = _hinge(features, damaging, penalty)
            damage, curve = basis.then(linear), _platt(linear.decision_function(features), damaging)
        if y.max() < 2:
            return cls(damage, curve, None, None)
        z, high = z[y > 0], (y[y > 0] == 2).astype(int)
        if exact:
            linear, second = _support_vectors(z, high, C=penalty, kernel="linear")
        else:
            linear = _hinge(z, high, penalty)
            second = _platt(linear.decision_function(z), high)
        return cls(damage, curve, np.r_[linear.intercept_, linear.coef_[0]], second)

    def predict_proba(self, z: Array) -> Array:
        damage = expit(self.damage_curve[0] + self.damage_curve[1] * self.damage(z)[:, 0])
        if self.severity is None or self.severity_curve is None:
            return np.c_[1 - damage, damage]
        score = self.severity[0] + z @ self.severity[1:]
        high = expit(self.severity_curve[0] + self.severity_curve[1] * score)
        return np.c_[1 - damage, damage * (1 - high), damage * high]


@dataclass(frozen=True)
class GaussianProcess:
    """The posterior mode of a Gaussian process classifier with the paper's product kernel."""

    latent: Expansion

    @classmethod
    def fit(cls, z: Array, y: Array) -> Self:
        from sklearn.linear_model import LogisticRegression

        centres = z if len(z) <= EXACT_GP_ROWS else z[_some(len(z), LANDMARKS)]
        basis = Expansion.basis(_likeliest_kernel(z, y), centres)
        # A unit penalty on these features is the process's prior.
        linear = LogisticRegression(C=1, max_iter=150).fit(basis(z, np.float32), y)
        return cls(basis.then(linear))

    def predict_proba(self, z: Array) -> Array:
        latent = self.latent(z)
        return softmax(np.c_[0 * latent, latent] if latent.shape[1] == 1 else latent, axis=1)


def _likeliest_kernel(z: Array, y: Array) -> Kernel:
    """The kernel that maximises the marginal likelihood of damage in a sample of the rows."""
    from sklearn.gaussian_process import GaussianProcessClassifier
    from sklearn.gaussian_process.kernels import DotProduct, PairwiseKernel

    groups = [np.flatnonzero(side) for side in (y == 0, y > 0)]
    taken = np.concatenate([group[_some(len(group), _TUNING_ROWS // 2)] for group in groups])
    scale = 1 / z.shape[1]
    laplacian = PairwiseKernel(scale, (scale / 100, scale * 100), metric="laplacian")
    process = GaussianProcessClassifier(DotProduct(1.0, (0.1, 10)) * laplacian)
    with quietly():  # A parameter at its bound is an answer too.
        found = process.fit(z[taken], y[taken] > 0).kernel_
    return Kernel("product", float(found.k2.gamma), float(found.k1.sigma_0) ** 2)
