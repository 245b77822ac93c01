"""A MultiMap's keys(), values() and items(). The standard views cannot compare arrays."""

from collections.abc import ItemsView, KeysView, Mapping, ValuesView
from typing import Any

import numpy as np


def is_same(ours: Any, other: object) -> bool:
    """Whether `other` has one key's values. As in a dict, they equal themselves, NaNs and all."""
    if isinstance(ours, dict):
        if not isinstance(other, Mapping) or other.keys() != ours.keys():
            return False
        return all(is_same(ours[name], other[name]) for name in ours)
    other = np.fromiter(other, object) if isinstance(other, list) else other
    if not isinstance(other, np.ndarray) or other.shape != ours.shape:
        return False
    if np.ma.isMaskedArray(ours) or np.ma.isMaskedArray(other):
        present = is_present(ours)
        if (present != is_present(other)).any():
            return False
        ours, other = np.asarray(ours)[present], np.asarray(other)[present]
    return bool(np.all((ours == other) | ((ours != ours) & (other != other))))


def is_present(array: Any) -> Any:
    present = ~np.ma.getmaskarray(array)
    return present & [item is not None for item in array] if array.dtype == object else present


class Keys(KeysView[Any]):
    _mapping: Any

    def __iter__(self) -> Any:
        return iter(self._mapping)

    def __reversed__(self) -> Any:
        return reversed(self._mapping)


class Values(ValuesView[Any]):
    _mapping: Any

    def __iter__(self) -> Any:
        return self._mapping._iterate_values(False)

    def __reversed__(self) -> Any:
        return self._mapping._iterate_values(True)

    def __contains__(self, other: object) -> bool:
        return any(is_same(values, other) for values in self)


class Items(ItemsView[Any, Any]):
    _mapping: Any

    def __iter__(self) -> Any:
        return self._mapping._iterate_items(False)

    def __reversed__(self) -> Any:
        return self._mapping._iterate_items(True)

    def __contains__(self, item: object) -> bool:
        if not isinstance(item, tuple) or len(item) != 2:
            return False
        values = self._mapping.get(item[0])
        return values is not None and is_same(values, item[1])
