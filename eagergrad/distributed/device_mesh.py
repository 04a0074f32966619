"""Ranks in a grid, with a process group along each of its dims."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import eagergrad
from eagergrad import Tensor, _lazy
from eagergrad.distributed import _world
from eagergrad.distributed._process_group import ProcessGroup

__all__ = ["DeviceMesh", "init_device_mesh"]


class DeviceMesh:
    """A grid of global ranks. Every rank must make it, and that initializes the process group if need be.

    Args:
        device_type: where its tensors are, such as "cpu" or "cuda".
        mesh: the ranks, as a tensor or nested lists.
        mesh_dim_names: names for its dims. `mesh[name]` is then this rank's line along one.
    """

    def __init__(self, device_type: str, mesh: Any, *, mesh_dim_names: Sequence[str] | None = None) -> None:
        self._ranks = np.array(mesh.tolist() if isinstance(mesh, Tensor) else mesh, np.int64, ndmin=1)
        self.device_type, self.mesh_dim_names = device_type, tuple(mesh_dim_names) if mesh_dim_names else None
        if mesh_dim_names and not len(set(mesh_dim_names)) == len(mesh_dim_names) == self.ndim:
            raise RuntimeError(f"A mesh of {self.ndim} dims needs as many distinct names, but got {mesh_dim_names}")
        if not _world.is_initialized():
            _world.init_process_group()
        if self.size() > _world.get_world_size():
            raise RuntimeError(f"Mesh should not be bigger than default world size, but found {self.size()} ranks!")
        self._groups: list[ProcessGroup] = []  # none on a rank outside the mesh
        for dim, size in enumerate(self.shape):
            for line in np.moveaxis(self._ranks, dim, -1).reshape(-1, size).tolist():
                if line != sorted(line):
                    raise NotImplementedError("eagergrad lacks meshes whose ranks do not ascend along each dim")
                if isinstance(group := _world.new_group(line), ProcessGroup):
                    self._groups.append(group)

    @property
    def mesh(self) -> Tensor:
        """The global ranks."""
        return eagergrad.tensor(self._ranks, dtype=eagergrad.int32, device="cpu")

    @property
    def ndim(self) -> int:
        """The number of dims."""
        return self._ranks.ndim

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of ranks along each dim."""
        return self._ranks.shape

    def size(self, mesh_dim: int | None = None) -> int:
        """The number of ranks, in all or along one dim."""
        return self._ranks.size if mesh_dim is None else self.shape[mesh_dim]

    def _dim(self, mesh_dim: int | str | None) -> int:
        if mesh_dim is None and self.ndim > 1:
            raise RuntimeError(f"Found the DeviceMesh have {self.ndim} dimensions, so `mesh_dim` must be specified")
        if not isinstance(mesh_dim, str):
            return mesh_dim or 0
        if self.mesh_dim_names is None or mesh_dim not in self.mesh_dim_names:
            raise KeyError(f"Mesh dimension '{mesh_dim}' does not exist. The names are {self.mesh_dim_names}.")
        return self.mesh_dim_names.index(mesh_dim)

    def get_group(self, mesh_dim: int | str | None = None) -> ProcessGroup:
        """The group of this rank's line along a dim."""
        if not self._groups:
            raise RuntimeError(f"Rank {self.get_rank()} is not part of {self}")
        return self._groups[self._dim(mesh_dim)]

    def get_rank(self) -> int:
        """This process's global rank."""
        return _world.get_rank()

    def get_local_rank(self, mesh_dim: int | str | None = None) -> int:
        """This rank's place along a dim."""
        return self.get_group(mesh_dim).rank()

    def get_coordinate(self) -> tuple[int, ...] | None:
        """This rank's place along every dim, or None if it is not in the mesh."""
        return tuple(group.rank() for group in self._groups) or None

    def __getitem__(self, name: str) -> DeviceMesh:
        if not isinstance(name, str):
            raise NotImplementedError("eagergrad lacks slices of a mesh by anything but the name of one dim")
        line, group = copy.copy(self), self.get_group(name)
        line._ranks, line._groups, line.mesh_dim_names = np.array(group._channel.ranks), [group], (name,)
        return line

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DeviceMesh) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        names = f", mesh_dim_names={self.mesh_dim_names}" if self.mesh_dim_names else ""
        return f"DeviceMesh('{self.device_type}', {self._ranks.tolist()}{names})"


def init_device_mesh(
    device_type: str, mesh_shape: Sequence[int], *, mesh_dim_names: Sequence[str] | None = None
) -> DeviceMesh:
    """A `DeviceMesh` of this shape, with the ranks in order.

    Example:
        >>> mesh = init_device_mesh("cpu", (dist.get_world_size(),))  # doctest: +SKIP
    """
    return DeviceMesh(device_type, np.arange(math.prod(mesh_shape)).reshape(mesh_shape), mesh_dim_names=mesh_dim_names)


_lazy.attach(globals())
