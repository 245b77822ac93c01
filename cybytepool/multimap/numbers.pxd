# A MultiMap of numbers, for native callers. docs/cimport.md says what each function does.

from libc.stdint cimport int64_t, uint64_t, uint8_t

from cybytepool.core.pool cimport Pool
from cybytepool.core.slices cimport SliceReader, reader_eof, reader_read_vint
from cybytepool.runtime.vint cimport unzigzag
from cybytepool.structs cimport Map


cdef struct MapKey:  # make one with integer_key or bytes_key
    const uint8_t* data
    int64_t number   # the integer, or the size of `data`
    bint is_integer

cdef struct MapValues:  # a key's, as they were when this was opened
    int64_t integer     # Each step sets the one of these two that the map holds.
    double real
    const Pool* pool
    SliceReader reader
    int float_size      # or 0
    bint is_signed

cdef Map* view_of(object store, bint writes) except NULL  # for MultiMap.acquire
cdef int map_add_integer(Map* map, MapKey key, int64_t value) except -1 nogil
cdef int map_add_float(Map* map, MapKey key, double value) except -1 nogil
cdef bint map_open(const Map* map, MapKey key, MapValues* values) except -1 nogil
cdef int read_float(MapValues* values) except -1 nogil


cdef inline MapKey integer_key(int64_t key) noexcept nogil:
    return MapKey(NULL, key, True)


cdef inline MapKey bytes_key(const uint8_t* data, int64_t size) noexcept nogil:
    return MapKey(data, size, False)


cdef inline bint map_next(MapValues* values) except -1 nogil:
    cdef uint64_t code = 0
    if reader_eof(&values.reader):
        return False
    if values.float_size:
        read_float(values)
    else:
        reader_read_vint(values.pool, &values.reader, &code)
        values.integer = unzigzag(code) if values.is_signed else <int64_t>code
    return True
