"""Arrow's arrays as pieces of a column."""

from typing import TypeAlias

import numpy as np

from cybytepool.arrow import arrays, decoding, kinds
from cybytepool.arrow.arrays import Array
from cybytepool.arrow.decoding import Items
from cybytepool.columns import chunk, pieces
from cybytepool.columns.chunk import Chunk
from cybytepool.columns.pieces import Piece

# The entries of each dictionary met so far, so that arrays which share one get the same Chunk.
Dictionaries: TypeAlias = dict[object, Chunk]


def piece_of(items: Items, dictionaries: Dictionaries, extension: str | None = None) -> Piece:
    type = items.array.type
    kind = type.kind
    found: object
    if kind in (kinds.TEXT, kinds.BINARY):
        found = strings(items, dictionaries)
    elif kind != kinds.DECIMALS:
        found = decoding.numbers(items)
    elif (integers := decoding.wide_integers(items)) is not None:
        found = integers, decoding.scale_and_width(type)[0]
    else:
        found = np.array(decoding.wide_objects(items), object)
    return Piece(kind, items.size, found, items.missing, extension)


def strings(items: Items, dictionaries: Dictionaries) -> Chunk:
    array, places, missing = items
    is_views = array.type.format in arrays.VIEWS
    if is_views and (missing is not None or (places is not None and array.may_have_nulls)):
        views = items.chosen(array.items(1, "V16")).copy()
        if missing is not None:
            views[missing] = bytes(16)  # as a null's may point anywhere
        return _viewed(array, views)
    if places is None:
        return _all_strings(array)
    buffers = array.buffers[: -1 if is_views else None]  # the sizes are made anew for each array
    key = array.type.format, array.offset, array.length, buffers.tobytes()
    if key not in dictionaries:
        dictionaries[key] = _all_strings(array)
    return chunk.coded(places, dictionaries[key])


def _viewed(array: Array, views: pieces.Array) -> Chunk:
    addresses = array.buffers[2:-1]  # the last buffer has the sizes of these
    return chunk.viewed(views, addresses, array.view(-1, "i8", 0, len(addresses)))


def _all_strings(array: Array) -> Chunk:
    format = array.type.format
    if format in arrays.OFFSET_TYPES:
        offsets = array.items(1, arrays.OFFSET_TYPES[format], extra=1)
        return chunk.between(offsets, array.view(2, "u1", 0, int(offsets[-1])))
    if format in arrays.VIEWS:
        return _viewed(array, array.items(1, "V16"))
    if format == "w:0":
        return chunk.blanks(array.length)
    return chunk.of_array(array.items(1, f"V{format[2:]}"))
