"""The disc of square tiles, and linear maps of their kappa."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from freeform.arrays import Complexes, Floats, Integers, Sparse, box_distance, scale_rows
from freeform.settings import Settings


@dataclass(frozen=True)
class Corners:
    """The tiles' distinct corners. `signs` is (tile, corner): +1 on a tile's rising diagonal."""

    x: Floats
    y: Floats
    signs: Sparse

    def over_tiles(self, primitive: Floats) -> Floats:
        """Each tile's integral of d^2 primitive / dx dy, given its value at each corner."""
        flat = primitive.reshape(-1, self.x.size)
        return (self.signs @ flat.T).T.reshape(*primitive.shape[:-1], self.signs.shape[0])


@dataclass
class Grid:
    """The tiles (i, j) with i^2 + j^2 < (rp + 1/2)^2, of side `tile`, the centre split sp x sp.

    `x`, `y`, `size` (arcsec) and `ring` have one entry per tile, ordered by ring and then by angle.
    Ring 0 is the centre: one tile, or four if sp is even. Methods that return a matrix give one
    column per tile.
    """

    rp: int
    sp: int
    tile: float

    def __post_init__(self) -> None:
        rp, sp, tile = self.rp, self.sp, self.tile
        whole = _lattice(np.arange(-rp, rp + 1))
        whole_ring = np.rint(np.hypot(*whole)).astype(int)
        kept = (whole_ring > 0) & (whole_ring <= rp)
        part = _lattice(2 * np.arange(sp) - sp + 1)
        last_part_ring = (sp - 1) // 2
        part_ring = np.minimum((np.hypot(*part) + sp % 2) // 2, last_part_ring).astype(int)

        # Counted in half sub-tiles, every centre and side is a whole number.
        centres = np.hstack([part, 2 * sp * whole[:, kept]])
        sides = np.repeat([2, 2 * sp], [sp**2, kept.sum()])
        ring = np.append(part_ring, whole_ring[kept] + last_part_ring)
        order = np.lexsort((np.arctan2(centres[1], centres[0]), ring))
        self._centres, self._sides = centres[:, order], sides[order]
        self.ring: Integers = ring[order]
        self.x: Floats = self._centres[0] / (2 * sp) * tile
        self.y: Floats = self._centres[1] / (2 * sp) * tile
        self.size: Floats = self._sides / (2 * sp) * tile

    @classmethod
    def of(cls, settings: Settings) -> Grid:
        if settings.radius is not None:
            return cls(settings.rp, settings.sp, settings.radius / (settings.rp + 0.5))
        if settings.tile is None:
            raise ValueError("the settings give neither tile nor radius")
        return cls(settings.rp, settings.sp, settings.tile)

    def __len__(self) -> int:
        return self.x.size

    @property
    def radius(self) -> float:
        return (self.rp + 0.5) * self.tile

    @cached_property
    def corners(self) -> Corners:
        steps = _lattice(np.array([-1, 1]))
        points = self._centres[:, None] + steps[:, :, None] * (self._sides // 2)
        distinct, corner = np.unique(points[0] + 1j * points[1], return_inverse=True)
        tile, sign = np.tile(np.arange(len(self)), 4), np.repeat(steps.prod(axis=0), len(self))
        distinct *= self.tile / (2 * self.sp)
        signs = sparse.csr_array((sign.astype(float), (tile, corner.ravel())))
        return Corners(distinct.real.copy(), distinct.imag.copy(), signs)

    def each_tile(self) -> Sparse:
        """One row per tile, giving its own kappa."""
        return sparse.eye_array(len(self), format="csr")

    def ring_means(self) -> Sparse:
        """One row per ring, from the centre out, giving its mean kappa."""
        return _means(self.ring, np.arange(len(self)), (self.ring[-1] + 1, len(self)))

    def neighbours(self, step_x: int, step_y: int) -> Sparse:
        """One row per tile, giving the mean kappa on a square of its size, one step away.

        The row is empty if that square is off the grid.
        """
        # A whole tile that steps onto the centre meets every sub-tile; others meet one tile.
        target = self._centres + np.array([[step_x], [step_y]]) * self._sides
        found = self._tile_at(target)
        on_centre = (self._sides > 2) & ~target.any(axis=0)
        single = np.flatnonzero((found >= 0) & ~on_centre)
        many, parts = _lattice(np.flatnonzero(on_centre), np.arange(self.sp**2))
        shape = len(self), len(self)
        return _means(np.append(single, many), np.append(found[single], parts), shape)

    def opposite(self) -> Integers:
        """The index of the tile at (-x, -y), for each tile."""
        return self._tile_at(-self._centres)

    def quarter_turns(self) -> tuple[Integers, Integers]:
        """Each tile as so many anticlockwise quarter turns of its twin in the first quadrant."""
        centres = self._centres[0] + 1j * self._centres[1]
        turns = np.floor(np.angle(centres) / (np.pi / 2) + 1e-9).astype(int) % 4
        twin = np.round(centres * (-1j) ** turns)
        return turns, self._tile_at(np.array([twin.real, twin.imag], int))

    def area_within(self, radius: float | Floats) -> Floats:
        """How much of each tile lies within `radius` of the centre, in arcsec^2; a row for each."""
        r, corners = np.asarray(radius)[..., None], self.corners

        def under_arc(u: Floats) -> Floats:
            return (u * np.sqrt(r**2 - u**2) + r**2 * np.arcsin(u / r)) / 2

        width, height = np.minimum(np.abs(corners.x), r), np.minimum(np.abs(corners.y), r)
        level = np.minimum(width, np.sqrt(r**2 - height**2))
        from_origin = level * height + under_arc(width) - under_arc(level)
        area = corners.over_tiles(np.sign(corners.x * corners.y) * from_origin)
        return np.where(area > 1e-12 * r**2, area, 0)

    def size_at(self, points: Complexes) -> Floats:
        """The side of the tiles round each point x + iy."""
        return np.where(box_distance(points) < self.tile / 2, self.tile / self.sp, self.tile)

    def corner_distance(self, points: Complexes) -> Floats:
        """From each point x + iy to the nearest corner, were the tiles to go on for ever."""
        side = self.tile / self.sp
        side_here = np.where(box_distance(points) < (self.tile + side) / 2, side, self.tile)
        steps = (points - self.tile * (0.5 + 0.5j)) / side_here
        return np.abs(steps - np.round(steps)) * side_here

    def _tile_at(self, points: Integers) -> Integers:
        """The tile that holds each point, given in half sub-tiles; -1 off the grid."""
        whole, part = np.full((2 * self.rp + 3,) * 2, -1), np.full((self.sp,) * 2, -1)

        def cells(at: Integers) -> tuple[Integers, Integers]:
            cell, within = np.divmod(at + self.sp, 2 * self.sp)
            return cell, within // 2

        cell, within = cells(self._centres)
        whole[tuple(cell)] = np.arange(len(self))
        part[tuple(within[:, : self.sp**2])] = np.arange(self.sp**2)
        cell, within = cells(points)
        return np.where(cell.any(axis=0), whole[tuple(cell)], part[tuple(within)])


def _lattice(first: Integers, second: Integers | None = None) -> Integers:
    """Every pair of values, shaped (2, pair)."""
    return np.reshape(np.meshgrid(first, first if second is None else second), (2, -1))


def _means(rows: Integers, columns: Integers, shape: tuple[int, int]) -> Sparse:
    members = sparse.csr_array((np.ones(rows.size), (rows, columns)), shape=shape)
    return scale_rows(members, 1 / np.maximum(members.sum(axis=1), 1))
