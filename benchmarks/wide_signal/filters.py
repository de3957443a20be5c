"""Bases, filters, banks and their pictures."""

from functools import partial

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import dijkstra, laplacian
from scipy.sparse.linalg import eigsh, expm_multiply
from scipy.special import gammaln

from graphcvx import signal as sg

from ..filtering import distance, pygsp_bank, pygsp_graph
from .table import DENSE, SPARSE, Match, case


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
    """PyGSP gets the lowest order that meets our default: 1e-8 of the signal's norm."""
    bank, kernel, exact = pygsp_bank(d.W, [sg.heat(1)]), sg.heat(1), expm_multiply(-d.L, x)

    def error(found):
        return np.linalg.norm(found - exact) / np.linalg.norm(x)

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
