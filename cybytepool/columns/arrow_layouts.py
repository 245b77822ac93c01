"""Arrow's numbers and strings as plain layouts."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cybytepool.arrow import decoding
from cybytepool.arrow.arrays import NULL, OFFSET_TYPES, VIEWS, Array
from cybytepool.arrow.decoding import Items
from cybytepool.columns.layouts import Coded, Offsets, Strings, Unreadable, Views

# The entries of each dictionary met so far, so that chunks which share one get the same object.
Dictionaries: TypeAlias = dict[object, Strings]

STRINGS = (*OFFSET_TYPES, *VIEWS, "w:", NULL)


def unreadable(items: Items) -> Unreadable:
    type = items.array.type
    if type.format.startswith("+u"):  # a look-up must not take these for absent keys
        raise TypeError(f"a column of {type} cannot be read: cast it first")
    return Unreadable(items.size, f"{type}: flatten them first" if type.is_list else str(type))


def numbers(items: Items) -> NDArray[Any] | Unreadable:
    found = decoding.numbers(items)
    return unreadable(items) if found is None else found


def all_strings(array: Array) -> Strings:
    format = array.type.format
    if format in OFFSET_TYPES:
        offsets = array.items(1, OFFSET_TYPES[format], extra=1)
        return Offsets(offsets, array.view(2, "u1", 0, int(offsets[-1])), format in "uU")
    if format in VIEWS:  # the last buffer has the sizes of those between
        addresses = array.buffers[2:-1]
        sizes = array.view(-1, "i8", 0, len(addresses))
        return Views(array.items(1, "V16"), addresses, sizes, format == "vu")
    if format in (NULL, "w:0"):
        return Offsets(np.zeros(array.length + 1, np.int32), np.zeros(0, np.uint8), None)
    return array.items(1, f"V{format[2:]}")


def without_nulls(items: Items) -> Views:
    """A null's view may point anywhere, so these are a copy in which it is empty."""
    whole = all_strings(items.array)
    assert isinstance(whole, Views)
    views = items.chosen(whole.views).copy()
    if items.missing is not None:
        views[items.missing] = bytes(16)
    return whole._replace(views=views)


def strings(items: Items, dictionaries: Dictionaries) -> Strings:
    """One that is missing reads as some other string."""
    array, places, missing = items
    if not array.type.format.startswith(STRINGS):
        return unreadable(items)
    is_views = array.type.format in VIEWS
    if is_views and (missing is not None or (places is not None and array.may_have_nulls)):
        return without_nulls(items)
    if places is None:
        return all_strings(array)
    buffers = array.buffers[: -1 if is_views else None]  # the sizes are made anew for each chunk
    key = array.type.format, array.offset, array.length, buffers.tobytes()
    if key not in dictionaries:
        dictionaries[key] = all_strings(array)
    return Coded(places, dictionaries[key])
