"""What ``wide_signal`` times: each case takes an ``Input`` and returns a ``Match``."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import dijkstra, laplacian
from scipy.sparse.linalg import cg, eigsh, expm_multiply, splu
from scipy.special import gammaln

from graphcvx import signal as sg

from .filtering import distance, neighbours, pygsp_bank, pygsp_graph

SEED, SPARSE, DENSE = 2063, (30, 2000, 20_000), (30, 200, 600)
CASES = {}


@dataclass
class Match:
    """Without ``error``, the two answers must be within ``slack`` of each other."""

    ours: Callable
    peers: dict[str, Callable]
    error: Callable | None = None
    slack: float = 1e-8

    def is_as_accurate(self, ours, theirs):
        if self.error is None:
            return distance(ours, theirs) <= self.slack
        return self.error(ours) <= self.error(theirs) + self.slack


class Input:
    def __init__(self, n, dimension):
        self.n, self.W = n, neighbours(n, dimension, SEED)
        self.L, self.rng = laplacian(self.W).tocsr(), np.random.default_rng(SEED)
        self.x, self.other = self.rng.standard_normal((2, n))
        self.top = eigsh(self.L, 1, tol=1e-6)[0][0]
        # Order 30 follows these closely, so that both sides must give the same numbers.
        hats = [lambda v, t=t: sg.mexican_hat(t * v / self.top) for t in (16, 8, 4, 2, 1)]
        self.kernels = [sg.heat(8 / self.top), *hats]
        self.is_factorable = dimension == 2 or n < 100
        walk = sparse.diags_array(1 / self.L.diagonal()) @ self.W
        self.smooth = self.rng.standard_normal((n, 4))
        for _ in range(12):
            self.smooth = (self.smooth + walk @ self.smooth) / 2
        self.smooth /= self.smooth.std()
        self.classes = self.smooth.argmax(axis=1)
        self.is_known = np.arange(n) < max(n // 100, 10)
        self.classes[:4] = range(4)
        self.labels = np.where(self.is_known, self.classes, -1)

    @staticmethod
    @cache
    def of(n, dimension):
        return Input(n, dimension)

    @cached_property
    def banks(self):
        return sg.filter_bank(self.W, self.kernels, 30), pygsp_bank(self.W, self.kernels)

    @cached_property
    def bases(self):
        """Ours, and a PyGSP graph whose modes have the same signs."""
        basis, graph = sg.fourier(self.W), pygsp_graph(self.W)
        graph.compute_fourier_basis()
        graph.U[:] *= np.sign(np.einsum("ki,ik->k", basis.modes, graph.U))
        return basis, graph

    def solvers(self, system, then=lambda solution: solution):
        """Return SciPy's ways to solve ``system()``, which gives a matrix and a table."""

        def iterate(is_scaled):
            A, B = system()
            M = sparse.diags_array(1 / A.diagonal()) if is_scaled else None
            return then(np.column_stack([cg(A, b, rtol=1e-10, M=M)[0] for b in B.T]))

        def factor():
            A, B = system()
            return then(splu(A.tocsc(), "MMD_AT_PLUS_A", options={"SymmetricMode": True}).solve(B))

        ways = {"SciPy cg": partial(iterate, False), "SciPy Jacobi cg": partial(iterate, True)}
        return ways | ({"SciPy splu": factor} if self.is_factorable else {})


def case(title, sizes=SPARSE):
    return lambda function: CASES.setdefault(title, (function, sizes))[0]


def beside_pygsp(title, sizes, held, ours, theirs, **options):
    """Add a method of what ``Input`` holds under the name ``held``."""

    def match(d):
        our, their = getattr(d, held)
        return Match(partial(ours, d, our), {"PyGSP": partial(theirs, d, their)}, **options)

    case(title, sizes)(match)


@case("`heat`, `mexican_hat`, `spline`")
def kernels(d):
    from pygsp import filters

    G, v = d.banks[1].G, np.linspace(0, 5, d.n)
    kinds = filters.MexicanHat(G, 2, scales=[1])[1], filters.Abspline(G, 2, scales=[1])[1]
    theirs = [filters.Heat(G, G.lmax), *kinds]
    return Match(
        lambda: np.array([kernel(v) for kernel in (sg.heat(1), sg.mexican_hat, sg.spline)]),
        {"PyGSP": lambda: np.vstack([kernel.evaluate(v) for kernel in theirs])},
    )


@case("`fourier`", DENSE)
def whole_basis(d):
    def by_pygsp():
        (graph := pygsp_graph(d.W)).compute_fourier_basis()
        return graph.e

    def by_scipy():
        return linalg.eigh(laplacian(d.W).toarray(), driver="evd")[0]

    return Match(lambda: sg.fourier(d.W).frequencies, {"PyGSP": by_pygsp, "SciPy eigh": by_scipy})


@case("`fourier`, 10 lowest")
def lowest_modes(d):
    def ours():
        basis = sg.fourier(d.W, 10)
        return basis.frequencies, basis.modes.T

    def theirs():
        how = {"sigma": -1e-6} if d.is_factorable else {"which": "SA", "tol": 1e-10, "ncv": 40}
        return eigsh(laplacian(d.W).tocsr(), 10, **how)

    def error(pairs):
        return np.abs(d.L @ pairs[1] - pairs[1] * pairs[0]).max()

    return Match(ours, {"SciPy eigsh": theirs}, error, 1e-10)


for name, *sides in [
    ("transform", lambda d, b: b.transform(d.x), lambda d, G: G.gft(d.x)),
    ("inverse", lambda d, b: b.inverse(d.x), lambda d, G: G.igft(d.x)),
    (
        "filter",
        lambda d, b: b.filter(d.x, d.kernels[0]),
        lambda d, G: G.igft(d.kernels[0](G.e) * G.gft(d.x)),
    ),
    (
        "convolve",
        lambda d, b: b.convolve(d.x, d.other),
        lambda d, G: G.igft(G.gft(d.x) * G.gft(d.other)),
    ),
    (
        "translate",
        lambda d, b: b.translate(d.x, 3),
        lambda d, G: G.igft(G.gft(d.x) * G.U[3] * np.sqrt(d.n)),
    ),
]:
    beside_pygsp(f"`basis.{name}`", DENSE, "bases", *sides)


def diffusion(ours, theirs, x, d):
    """PyGSP gets the lowest order that is as accurate as our default, 1e-8."""
    error = partial(distance, expected=expm_multiply(-d.L, x))
    bank, kernel = pygsp_bank(d.W, [sg.heat(1)]), sg.heat(1)
    order = next(order for order in range(5, 99) if error(theirs(bank, order)) < 1e-8)
    peers = {"PyGSP": lambda: theirs(pygsp_bank(d.W, [kernel]), order)}
    return Match(lambda: ours(kernel), peers, error)


@case("`apply_filter`")
def apply_filter(d):
    ours = partial(sg.apply_filter, d.W, d.x)
    return diffusion(ours, lambda bank, order: bank.filter(d.x, order=order), d.x, d)


@case("`translate`")
def translate(d):
    ours, impulse = partial(sg.translate, d.W, node=3), np.sqrt(d.n) * (np.arange(d.n) == 3)
    return diffusion(ours, lambda bank, order: bank.localize(3, order=order), impulse, d)


def set_up(make, design, d):
    """The error is that of the largest frequency, on which a design rests."""
    from pygsp import filters

    def theirs():
        (graph := pygsp_graph(d.W)).estimate_lmax()
        return getattr(filters, design)(graph, d.kernels if design == "Filter" else 6).G.lmax

    return Match(lambda: make(d).largest_frequency, {"PyGSP": theirs}, lambda v: abs(v / d.top - 1))


case("`filter_bank`")(partial(set_up, lambda d: sg.filter_bank(d.W, d.kernels), "Filter"))
case("`wavelets`")(partial(set_up, lambda d: sg.wavelets(d.W), "Abspline"))
case("`tight_wavelets`")(partial(set_up, lambda d: sg.tight_wavelets(d.W), "Itersine"))

for name, *sides in [
    ("analyze", lambda d, b: b.analyze(d.x), lambda d, f: f.filter(d.x).T),
    (
        "adjoint",
        lambda d, b: b.adjoint(np.tile(d.x, (6, 1))),
        lambda d, f: f.filter(np.tile(d.x, (6, 1)).T),
    ),
    ("atoms", lambda d, b: b.atoms(3), lambda d, f: f.localize(3).T / np.sqrt(d.n)),
    ("response", lambda d, b: b.response(d.x**2 % 1), lambda d, f: f.evaluate(d.x**2 % 1)),
]:
    beside_pygsp(f"`bank.{name}`", SPARSE, "banks", *sides)
beside_pygsp(
    "`bank.frame_bounds`",
    SPARSE,
    "banks",
    lambda d, b: np.array(b.frame_bounds()),
    lambda d, f: np.array(f.estimate_frame_bounds()),
    slack=0.01,
)


@case("`bank.inverse`")
def inverse(d):
    (ours, theirs), c = d.banks, d.banks[0].analyze(d.x)
    peers = {"PyGSP": lambda: theirs.inverse().filter(c.T)}
    return Match(lambda: ours.inverse(c), peers, partial(distance, expected=d.x))


@case("`bank.denoise`")
def shrinkage(d):
    (ours, theirs), clean = d.banks, d.smooth[:, 0]
    probes = d.rng.choice([-1.0, 1.0], (32, d.n))
    limits = 1.7 * 0.3 * np.sqrt(np.square(ours.analyze(probes)).mean(axis=1)).T

    def by_pygsp():
        c = theirs.filter(clean + 0.3 * d.x)
        c[:, 1:] *= np.maximum(1 - (limits / c)[:, 1:] ** 2, 0)
        return theirs.inverse().filter(c)

    error = partial(distance, expected=clean)
    return Match(lambda: ours.denoise(clean + 0.3 * d.x, 0.3), {"PyGSP": by_pygsp}, error, 0.01)


def heat_bound(d):
    """The published bound, for the time 0.1."""
    hops, top = dijkstra(d.W, indices=3, unweighted=True), eigsh(laplacian(d.W), 1, tol=5e-3)[0][0]
    return 2 * np.sqrt(d.n) * np.exp(hops * np.log(0.1 * top * 1.02 / 4) - gammaln(hops + 1))


@case("`localization_bound`")
def localization_bound(d):
    ours = partial(sg.localization_bound, d.W, sg.heat(0.1), 3)
    return Match(ours, {"SciPy": partial(heat_bound, d)}, np.sum)


@case("`heat_localization_bound`")
def heat_localization_bound(d):
    peers = {"SciPy": lambda: np.minimum(heat_bound(d), 1)}
    return Match(partial(sg.heat_localization_bound, d.W, 0.1, 3), peers, slack=0.05)


@case("`smoothness`")
def smoothness(d):
    peers = {
        "SciPy": lambda: d.x @ (laplacian(d.W) @ d.x),
        "PyGSP": lambda: pygsp_graph(d.W).dirichlet_energy(d.x),
    }
    return Match(lambda: sg.smoothness(d.W, d.x), peers)


@case("`denoise`")
def denoise(d):
    peers = d.solvers(lambda: (sparse.eye_array(d.n) + laplacian(d.W).tocsr(), d.x[:, None]))
    return Match(lambda: sg.denoise(d.W, d.x, 1)[:, None], peers, slack=1e-9)


@case("`choose_gamma`", DENSE)
def choose_gamma(d):
    y = d.smooth[:, 0] + 0.5 * d.x

    def by_eigenvectors():
        values, U = linalg.eigh((L := laplacian(d.W)).toarray(), driver="evd")
        gammas = np.geomspace(0.03, 100, 22) / L.diagonal().mean()
        removed = 1 - 1 / (1 + np.outer(gammas, values))
        return gammas[np.argmin(removed**2 @ (y @ U) ** 2 / removed.sum(axis=1) ** 2)]

    def error(gamma):
        return distance(sg.denoise(d.W, y, gamma), d.smooth[:, 0])

    return Match(lambda: sg.choose_gamma(d.W, y), {"SciPy eigh": by_eigenvectors}, error, 0.01)


def harmonic(d, is_known, values):
    def system():
        rows = laplacian(d.W).tocsr()[~is_known]
        return rows[:, ~is_known], -(rows[:, is_known] @ values[is_known])

    return d.solvers(system)


@case("`fill_gaps`")
def fill_gaps(d):
    from pygsp.learning import regression_tikhonov

    is_known = np.arange(d.n) % 2 == 0
    x, peers = np.where(is_known, d.x, np.nan), harmonic(d, is_known, d.x[:, None])
    if d.is_factorable:
        peers["PyGSP"] = lambda: regression_tikhonov(pygsp_graph(d.W), x, is_known)[1::2, None]
    return Match(lambda: sg.fill_gaps(d.W, x)[1::2, None], peers, slack=1e-9)


def propagation(method, d):
    Y, eye = 1.0 * (d.labels[:, None] == range(4)), sparse.eye_array(d.n)
    known, gamma = sparse.diags_array(1.0 * d.is_known), 1 / d.L.diagonal().mean()
    peers = {
        "harmonic": harmonic(d, d.is_known, Y),
        "soft": d.solvers(lambda: (known + gamma * laplacian(d.W).tocsr(), Y)),
        "spreading": d.solvers(lambda: (eye + 99 * laplacian(d.W, normed=True).tocsr(), Y)),
    }
    compared = ~d.is_known if method == "harmonic" else slice(None)
    return Match(
        lambda: sg.propagate_labels(d.W, d.labels, -1, True, method=method)[1][compared],
        peers[method],
    )


for name in ("harmonic", "soft", "spreading"):
    case(f"`propagate_labels`, {name}")(partial(propagation, name))


@case("`ridge`")
def ridge(d):
    F, is_known = d.rng.standard_normal((d.n, 20)), np.arange(d.n) % 2 == 0
    y = np.where(is_known, d.x, np.nan)

    def normal_equations():
        known = F[is_known] - F[is_known].mean(axis=0)
        matrix = known.T @ known + np.eye(20) + F.T @ (laplacian(d.W) @ F)
        b = linalg.solve(matrix, known.T @ y[is_known], assume_a="pos")
        return (f := F @ b) + np.mean((y - f)[is_known])

    return Match(lambda: sg.ridge(d.W, F, y).fitted, {"SciPy": normal_equations})


@case("`RidgeFit.predict`")
def predict(d):
    from sklearn.linear_model import Ridge

    F = d.rng.standard_normal((d.n, 20))
    ours, theirs = sg.ridge(d.W, F, d.x, gamma=0), Ridge().fit(F, d.x)
    return Match(lambda: ours.predict(F), {"scikit-learn": lambda: theirs.predict(F)})


@case("`transduce`", DENSE)
def transduce(d):
    import cvxpy as cp

    labels = np.where(d.is_known, d.classes % 2, -1)

    def by_cvxpy():
        atoms = d.banks[1].filter(np.eye(d.n, d.is_known.sum())).transpose(2, 1, 0)
        b = cp.Variable((6, d.n))
        misfit = 2 * labels[d.is_known] - 1 - sum(A @ b[j] for j, A in enumerate(atoms))
        penalty = 0.3 * cp.sum(cp.norm(b[1:], axis=0)) + 0.1 * cp.sum_squares(b[0])
        cp.Problem(cp.Minimize(cp.sum_squares(misfit) + penalty)).solve()
        return d.banks[1].filter(b.value.T)

    return Match(
        lambda: sg.transduce(d.banks[0], labels, alpha=0.3, ridge=0.1).scores[:, 1],
        {"PyGSP and CVXPY": by_cvxpy},
        slack=1e-3,
    )


def picture(ours, theirs, d):
    """Both sides draw on given axes, down to the pixels."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    d.banks[1].G.set_coordinates(d.smooth[:, :2])

    def draw(side, bank):
        canvas = FigureCanvasAgg(Figure())
        side(d, bank, canvas.figure.subplots())
        canvas.draw()

    peers = {"PyGSP": partial(draw, theirs, d.banks[1])}
    return Match(partial(draw, ours, d.banks[0]), peers, lambda _: 0)


for name, *sides in [
    (
        "plot",
        lambda d, b, ax: sg.plot(d.W, d.x, d.smooth[:, :2], ax),
        lambda d, f, ax: f.G.plot(d.x, edges=True, ax=ax),
    ),
    ("bank.plot", lambda d, b, ax: b.plot(ax), lambda d, f, ax: f.plot(labels=True, ax=ax)),
    (
        "bank.plot_atom",
        lambda d, b, ax: b.plot_atom(3, 1, d.smooth[:, :2], ax),
        lambda d, f, ax: f.G.plot(f.localize(3)[:, 1], highlight=3, edges=True, ax=ax),
    ),
]:
    case(f"`{name}`", DENSE)(partial(picture, *sides))
