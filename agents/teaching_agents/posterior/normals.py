"""Products with the normals of many half-spaces, which are a dense array or, for many weights, a sparse one."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from teaching_gym.checks import Floats
from teaching_gym.compiled import kernel
from teaching_gym.mdp.chains import Rows
from teaching_gym.mdp.systems import rows_of

MANY_WEIGHTS = 200  # above this, normals are thinned, and the fit no longer keeps the exact polytope
_NEGLIGIBLE = 1.5e-3  # of a normal's length; what such entries add up to is under 1% of it on all problems tried
_BLAS_SPEED = 50  # how much quicker a single-precision multiplication is in BLAS than in a sparse loop
_BLOCK = 4_000_000  # entries of a dense block


def thin(normals: Floats) -> sparse.csr_array:
    """Return (n, K) `normals` as a sparse array, without their negligible entries. The argument is overwritten."""
    for rows in _blocks(normals):
        block = normals[rows]
        block[np.abs(block) <= _NEGLIGIBLE * lengths(block)[:, None]] = 0.0
    return sparse.vstack([sparse.csr_array(normals[rows], dtype=np.float64) for rows in _blocks(normals)], format="csr")


def lengths(normals: Any) -> Floats:
    """Return the length of each row."""
    dense = isinstance(normals, np.ndarray)
    return np.sqrt(np.einsum("ij,ij->i", normals, normals) if dense else normals.power(2).sum(axis=1))


def scaled(normals: Any, factors: Floats) -> Any:
    """Return each row times its factor."""
    return normals * factors[:, None] if isinstance(normals, np.ndarray) else sparse.diags_array(factors) @ normals


def stack(parts: list[Any], axis: int = 0) -> Any:
    """Join matrices along an axis. The result is sparse if any of them is."""
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts, axis=axis)
    return (sparse.hstack if axis else sparse.vstack)([sparse.csr_array(part) for part in parts], format="csr")


def gram(normals: Any, weights: Floats) -> Floats:
    """Return the lower triangle of normalsᵀ · diag(weights) · normals, in Fortran's order. No weight is negative."""
    size = normals.shape[1]
    if isinstance(normals, np.ndarray) and len(normals):
        return blas.dsyrk(1.0, (normals * np.sqrt(weights)[:, None]).T, lower=1)
    total = np.zeros((size, size), order="F")
    if not normals.shape[0]:
        return total
    if is_thin(normals):
        normals.sort_indices()
        add_gram(rows_of(normals), weights, total.T, False)
        return total
    rows = scaled(normals, np.sqrt(weights)).astype(np.float32)
    for block in _blocks(rows):
        total += blas.ssyrk(1.0, rows[block].toarray().T, lower=1)
    return total


def variances(normals: Any, root: Floats) -> Floats:
    """Return the squared length of each row of normals · root, for an upper triangular `root`."""
    if isinstance(normals, np.ndarray):
        return lengths(blas.dtrmm(1.0, root.T, normals.T, lower=1).T) ** 2
    rows, factor = normals.astype(np.float32), root.T.astype(np.float32)
    parts = [lengths(blas.strmm(1.0, factor, rows[block].toarray().T, lower=1).T) for block in _blocks(rows)]
    return np.concatenate(parts).astype(np.float64) ** 2


def thin_variances(normals: sparse.csr_array, covariance: Floats) -> Floats:
    """Return the diagonal of normals · covariance · normalsᵀ. Only the upper triangle of `covariance` is read."""
    normals.sort_indices()
    found = np.empty(normals.shape[0])
    _quadratic(rows_of(normals), covariance, found)
    return found


def is_thin(normals: Any) -> bool:
    """Whether sparse loops are quicker than BLAS for these normals."""
    if isinstance(normals, np.ndarray):
        return False
    return bool(_BLAS_SPEED * (np.diff(normals.indptr) ** 2.0).sum() <= normals.shape[0] * normals.shape[1] ** 2)


def _blocks(matrix: Any) -> list[slice]:
    height = max(_BLOCK // matrix.shape[1], 1)
    return [slice(first, first + height) for first in range(0, max(matrix.shape[0], 1), height)]


@kernel
def add_gram(rows: Rows, weights: Floats, upper: Floats, banded: bool) -> None:
    """Add rowsᵀ · diag(weights) · rows to an upper triangle. Each row's columns must be in order.

    Entry (i, j) is `upper[i, j]`, or `upper[i, j − i]` if the matrix is `banded`.
    """
    starts, columns, entries = rows
    for row in range(weights.size):
        if weights[row] > 0.0:
            end = np.uint64(starts[row + 1])
            for i in range(np.uint64(starts[row]), end):
                factor, line, shift = weights[row] * entries[i], upper[columns[i]], np.uint64(columns[i] * banded)
                for j in range(i, end):
                    line[columns[j] - shift] += factor * entries[j]


@kernel
def _quadratic(rows: Rows, upper: Floats, found: Floats) -> None:
    starts, columns, entries = rows
    for row in range(found.size):
        total, end = 0.0, np.uint64(starts[row + 1])
        for i in range(np.uint64(starts[row]), end):
            line = upper[columns[i]]
            inner = -0.5 * entries[i] * line[columns[i]]
            for j in range(i, end):
                inner += entries[j] * line[columns[j]]
            total += 2.0 * entries[i] * inner
        found[row] = total
