"""Adding and reading numbers without the GIL."""

cimport cython
from libc.math cimport isinf
from libc.stdint cimport INT64_MAX, INT64_MIN
from libc.string cimport memset

from cybytepool.columns.typed cimport BYTES, DOUBLE, INT, SINGLE, STR, Real, Type
from cybytepool.core.slices cimport read_bytes
from cybytepool.inputs.cells cimport Cell, Item
from cybytepool.keyed.store cimport acquire_store
from cybytepool.multimap.adding cimport add_row
from cybytepool.multimap.store cimport RowStore
from cybytepool.rows.fields cimport FLOAT, SIGNED, Field
from cybytepool.runtime.errors cimport eof_error, overflow_error, type_error, value_error
from cybytepool.runtime.machine cimport Span, load64, unlikely
from cybytepool.runtime.utf8 cimport is_utf8
from cybytepool.streams.single cimport open_stream
from cybytepool.structs cimport Bounds


cdef Bounds bounds_of(Type type) noexcept:
    return Bounds(INT64_MIN if type.most == INT64_MAX else type.least, type.most)


cdef Map* view_of(object owner, bint writes) except NULL:
    cdef RowStore store = owner
    cdef Type key = store.key.types[0], value = store.value.types[0]
    if (
        len(store.key.types) + len(store.value.types) > 2
        or store.dictionaries
        or key.plain not in (INT, STR, BYTES)
        or value.plain not in (INT, DOUBLE, SINGLE)
        or value.is_nullable
    ):
        raise TypeError(
            "from Cython, a MultiMap's key must be one integer, str or bytes, and its value one "
            "integer, float32 or float64 that is not nullable, as a bare Arrow type is"
        )
    acquire_store(store, writes)
    with cython.critical_section(store):  # two readers may both be here
        if not store.view.owner:
            store.view.key, store.view.value = bounds_of(key), bounds_of(value)
            store.view.owner = <void*>store
    return &store.view


cdef inline bint to_cell(const Map* map, MapKey key, Cell* cell) except -1 nogil:
    """Return whether the map's type can hold it."""
    if unlikely(key.is_integer == (<RowStore>map.owner).has_string_keys):
        type_error("the map's keys are of the other kind: use integer_key or bytes_key to match")
    if key.is_integer:
        cell.bits = key.number
        return map.key.least <= key.number <= map.key.most
    cell.string = Span(key.data, key.number)
    return not (<RowStore>map.owner).key.fields.items.is_text or is_utf8(key.data, key.number)


cdef inline int add_number(Map* map, MapKey key, uint64_t bits, bint is_float) except -1 nogil:
    cdef Item item, row
    if unlikely(is_float != ((<RowStore>map.owner).value.fields.items.kind == FLOAT)):
        type_error("the map's values are of the other kind: use map_add_integer or map_add_float")
    if unlikely(not to_cell(map, key, &item.cell)):
        if not key.is_integer:
            value_error("the key is not valid UTF-8")
        overflow_error(
            "key is %lld; its type holds %lld to %lld", key.number, map.key.least, map.key.most
        )
    row.cell.bits, row.is_null, item.is_null = bits, False, False
    return add_row(<RowStore>map.owner, &item, &row)


cdef int map_add_integer(Map* map, MapKey key, int64_t value) except -1 nogil:
    cdef Bounds bounds = map.value
    if unlikely(not bounds.least <= value <= bounds.most):
        overflow_error(
            "value is %lld; its type holds %lld to %lld", value, bounds.least, bounds.most
        )
    return add_number(map, key, value, False)


cdef int map_add_float(Map* map, MapKey key, double value) except -1 nogil:
    cdef Real real
    real.wide = value
    if (<RowStore>map.owner).value.fields.items.itemsize == 4:
        real.bits = 0
        real.narrow = <float>value
        if unlikely(isinf(real.narrow) and not isinf(value)):
            overflow_error("the value is too large for float32")
    return add_number(map, key, real.bits, True)


cdef bint map_open(const Map* map, MapKey key, MapValues* values) except -1 nogil:
    cdef const Field* field = (<RowStore>map.owner).value.fields.items
    cdef Cell cell
    cdef int64_t id = (<RowStore>map.owner).keys.find(cell) if to_cell(map, key, &cell) else -1
    memset(values, 0, sizeof(MapValues))
    if id < 0:
        return False
    values.pool, values.is_signed = (<RowStore>map.owner).streams.pool, field.kind == SIGNED
    values.float_size = field.itemsize if field.kind == FLOAT else 0
    open_stream(&(<RowStore>map.owner).streams, id, &values.reader)
    return True


cdef int read_float(MapValues* values) except -1 nogil:
    cdef uint8_t[8] data = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Real real
    if read_bytes(values.pool, &values.reader, data, values.float_size) < values.float_size:
        eof_error("the key's values end inside a float")
    real.bits = load64(data)
    values.real = real.wide if values.float_size == 8 else real.narrow
