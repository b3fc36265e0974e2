"""The layers that a `Network` is made of, as settings."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple

import numpy as np

from rl_triad.approximation.features.base import weight_shape
from rl_triad.approximation.networks import rows
from rl_triad.approximation.networks.narrow import MOST_UNITS, NarrowProduct
from rl_triad.approximation.networks.products import BAND, Convolution, DenseProduct, padded
from rl_triad.approximation.networks.rows import RowLayer
from rl_triad.approximation.networks.sparse import FEWEST_INPUTS, SparseProduct
from rl_triad.approximation.protocols import Layer
from rl_triad.compiled import Flags, Floats, blank, constant
from rl_triad.settings import checks
from rl_triad.settings.base import Part
from rl_triad.settings.fields import Check, Count, Fraction, Positive, Switch

Shape = tuple[int, ...]
Width = Annotated[int, Check(checks.whole(1, 4096))]


class Built(NamedTuple):
    kernel: Layer
    shape: Shape
    """Of its outputs."""
    shown: Flags
    """For each of its stored weights, whether it is real and not padding."""
    is_rectified: bool = False
    """Whether many of its outputs are 0, and errors in those go no further."""


@dataclass(frozen=True)
class Site:
    """Where in a network a layer is to go."""

    shape: Shape
    """Of its inputs: (numbers,), or for a picture (rows, columns, channels)."""
    rows: int
    """The most that it is given at once."""
    is_first: bool
    sparsity: float
    is_rectified: bool

    def layer(
        self, kernel: type[RowLayer], *fields: object, shape: Shape | None = None, weights: int = 0
    ) -> Built:
        """A `RowLayer` with these values of its own `fields`. Its outputs have this `shape`."""
        shape = self.shape if shape is None else shape
        made = kernel(math.prod(self.shape), math.prod(shape), _room(weights), *fields)
        return Built(made, shape, np.ones(weights, bool))


class LayerSettings(Part):
    def build(self, site: Site) -> Built:
        raise NotImplementedError(f"{type(self).__name__} needs build(site)")


class Dense(LayerSettings):
    """Each of `units` outputs is a weighted sum of all the inputs, and a bias."""

    positional: ClassVar = ("units",)

    units: Count

    def build(self, site: Site) -> Built:
        inputs, width, most = math.prod(site.shape), padded(self.units), padded(site.rows)
        common, shown = _product(site, inputs, self.units, 1)
        passed = 0 if site.is_first else most * padded(inputs)
        work = max(BAND * width, passed)
        rooms = map(_room, (most * width, work, most * width, passed))
        is_whole = inputs == padded(inputs) and self.units == width
        is_sparse = site.is_rectified and is_whole and inputs >= FEWEST_INPUTS and width >= 128
        is_narrow = inputs == padded(inputs) and self.units <= MOST_UNITS
        special = SparseProduct if is_sparse else NarrowProduct if is_narrow else DenseProduct
        kind = DenseProduct if site.is_first else special
        return Built(kind(*common, *rooms), (self.units,), shown)


class Conv(LayerSettings):
    """`filters` of `size` × `size` pixels, moved over a picture by `stride`, with no padding."""

    positional: ClassVar = ("filters", "size", "stride")

    filters: Width
    size: Count
    stride: Count = 1

    def build(self, site: Site) -> Built:
        if len(site.shape) != 3 or min(site.shape[:2]) < self.size:
            raise ValueError(
                f"{self} needs a picture of at least {self.size}×{self.size}, "
                f"and its input has the shape {site.shape}"
            )
        size, places = self.size, np.arange(math.prod(site.shape)).reshape(site.shape)
        fitting = places[: len(places) - size + 1, : places.shape[1] - size + 1, 0]
        corners, offsets = fitting[:: self.stride, :: self.stride], places[:size, :size]
        common, shown = _product(site, offsets.size, self.filters, corners.size)
        height, width = padded(offsets.size), padded(self.filters)
        made = Convolution(
            *common,
            _room(corners.size * width),
            _room(height * width),
            corners.size,
            offsets[0].size,
            constant(corners, np.int64),
            constant(offsets, np.int64),
            _room(corners.size * height),
        )
        return Built(made, (*corners.shape, self.filters), shown)


def _product(
    site: Site, terms: int, units: int, positions: int
) -> tuple[tuple[int, int, int, int, int, int, bool, int], Flags]:
    weight_shape(terms * units, None)
    height, width = terms if site.is_first else padded(terms), padded(units)
    shown = np.zeros((height + 1, width), bool)
    shown[:terms, :units] = shown[-1, :units] = True
    kept = max(1, terms - math.ceil(round(site.sparsity * terms, 9)))
    sizes = math.prod(site.shape), positions * units, terms, height, units, width
    return (*sizes, site.is_first, kept), shown.ravel()


def _room(size: int) -> Floats:
    return blank(size, np.float32)


class LayerNorm(LayerSettings):
    """(x − mean)/√(variance + ε), over all the inputs (Ba, Kiros & Hinton 2016).

    With `by_pixel`, it is over each pixel's channels. If `affine`, gains and shifts are learned.
    """

    affine: Switch = False
    by_pixel: Switch = False
    epsilon: Positive = 1e-5

    def build(self, site: Site) -> Built:
        group = site.shape[-1] if self.by_pixel else math.prod(site.shape)
        fields = group, self.affine, self.epsilon, _room(group)
        return site.layer(rows.Normaliser, *fields, weights=2 * group * self.affine)


class ReLU(LayerSettings):
    """max(0, x)"""

    def build(self, site: Site) -> Built:
        return site.layer(rows.Rectifier)._replace(is_rectified=True)


class LeakyReLU(LayerSettings):
    """x if it is positive, and `slope` × x if not."""

    positional: ClassVar = ("slope",)

    slope: Fraction = 0.01

    def build(self, site: Site) -> Built:
        return site.layer(rows.LeakyRectifier, self.slope)


class Sigmoid(LayerSettings):
    """σ(x) = 1/(1 + e⁻ˣ)"""

    def build(self, site: Site) -> Built:
        return site.layer(rows.Logistic)


class SiLU(LayerSettings):
    """xσ(x)"""

    def build(self, site: Site) -> Built:
        return site.layer(rows.WeightedLogistic)


class Tanh(LayerSettings):
    """tanh x"""

    def build(self, site: Site) -> Built:
        return site.layer(rows.HyperbolicTangent)


ACTIVATIONS: dict[str, tuple[LayerSettings, ...]] = {"identity": ()} | {
    cls.__name__.lower(): (cls.model_construct(),) for cls in (ReLU, LeakyReLU, Sigmoid, SiLU, Tanh)
}
