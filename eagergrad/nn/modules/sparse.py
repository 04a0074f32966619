"""Tables of vectors, looked up by index."""

from __future__ import annotations

from typing import Any, Self

from eagergrad import Tensor, no_grad
from eagergrad.nn import functional as F
from eagergrad.nn import init
from eagergrad.nn.modules._weights import add_parameter
from eagergrad.nn.modules.module import Module
from eagergrad.nn.modules.utils import _describe
from eagergrad.nn.parameter import Parameter

__all__ = ["Embedding", "EmbeddingBag"]


class _Table(Module):
    def _make_table(
        self, rows: int, width: int, padding_idx: int | None, weight: Tensor | None, device: Any, dtype: Any
    ) -> None:
        if padding_idx and not -rows <= padding_idx < rows:
            name = "padding_idx" if isinstance(self, EmbeddingBag) else "Padding_idx"  # as PyTorch spells each
            raise AssertionError(f"{name} must be within num_embeddings")
        self.num_embeddings, self.embedding_dim = rows, width
        self.padding_idx = padding_idx and padding_idx % rows
        if weight is None:
            add_parameter(self, "weight", (rows, width), device, dtype)
            self.reset_parameters()
        elif weight.shape != (rows, width):
            raise AssertionError("Shape of weight does not match num_embeddings and embedding_dim")
        else:
            self.weight = Parameter(weight, requires_grad=weight.dtype._differentiable)

    def reset_parameters(self) -> None:
        init.normal_(self.weight)
        self._fill_padding_idx_with_zero()

    @no_grad()
    def _fill_padding_idx_with_zero(self) -> None:
        if self.padding_idx is not None:
            self.weight[self.padding_idx].fill_(0)

    def _describe_changed(self, **defaults: Any) -> list[str]:
        return [_describe(self, name) for name, default in defaults.items() if getattr(self, name) != default]


def _table_shape(embeddings: Tensor) -> tuple[int, int]:
    if embeddings.ndim != 2:
        raise AssertionError("Embeddings parameter is expected to be 2-dimensional")
    return embeddings.shape[0], embeddings.shape[1]


class Embedding(_Table):
    """A learnt vector for each index, such as a token's. They are the rows of `weight`, and start standard normal.

    Args:
        num_embeddings, embedding_dim: the number of rows, and their length.
        padding_idx: a row that starts as zeros, and gets no gradient.
        max_norm, norm_type: a row that is looked up is first scaled, in place, to at most this p-norm.
        scale_grad_by_freq: divide each row's gradient by how often the input names it.
        sparse: give `weight` a sparse gradient, which SGD, Adagrad and SparseAdam take.
        device, dtype: of `weight`.

    Shapes:
        Integers (...) -> (..., embedding_dim). An index out of range raises.

    Example:
        >>> embedding = nn.Embedding(10, 3, padding_idx=0)
        >>> vectors = embedding(torch.tensor([[4, 7, 0]]))
        >>> vectors.shape, vectors[0, 2].tolist()
        (torch.Size([1, 3, 3]), [0.0, 0.0, 0.0])
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self._make_table(num_embeddings, embedding_dim, padding_idx, _weight, device, dtype)
        self.weight.requires_grad_(not _freeze)

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Self:
        """A layer whose weight shares the values of this matrix."""
        rows, width = _table_shape(embeddings)
        options = (padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)
        return cls(rows, width, *options, _weight=embeddings, _freeze=freeze)

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(
            input, self.weight, self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse
        )

    def extra_repr(self) -> str:
        changed = self._describe_changed(
            padding_idx=None, max_norm=None, norm_type=2, scale_grad_by_freq=False, sparse=False
        )
        return ", ".join([f"{self.num_embeddings}, {self.embedding_dim}", *changed])


class EmbeddingBag(_Table):
    """Looks up bags of rows, and takes the sum, mean or max of each bag."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.max_norm, self.norm_type, self.mode = max_norm, norm_type, mode
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self.include_last_offset = include_last_offset
        self._make_table(num_embeddings, embedding_dim, padding_idx, _weight, device, dtype)

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
    ) -> Self:
        """A layer whose weight shares the values of this matrix."""
        rows, width = _table_shape(embeddings)
        options = (max_norm, norm_type, scale_grad_by_freq, mode, sparse)
        layer = cls(rows, width, *options, embeddings, include_last_offset, padding_idx)
        return layer.requires_grad_(not freeze)

    def forward(self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None) -> Tensor:
        return F.embedding_bag(
            input,
            self.weight,
            offsets,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.mode,
            self.sparse,
            per_sample_weights,
            self.include_last_offset,
            self.padding_idx,
        )

    def extra_repr(self) -> str:
        changed = self._describe_changed(max_norm=None, norm_type=2, scale_grad_by_freq=False)
        last = [f"mode={self.mode!r}", *self._describe_changed(padding_idx=None)]
        return ", ".join([f"{self.num_embeddings}, {self.embedding_dim}", *changed, *last])
