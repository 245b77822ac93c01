# Keys and values that may be either numbers or strings. Whoever knows their type reads that member.

from libc.stdint cimport uint64_t, uint8_t

from cybytepool.inputs.integers cimport Integers, integers_of
from cybytepool.inputs.strings cimport Strings
from cybytepool.runtime.machine cimport Span
from cybytepool.structs cimport int64s


cdef union Cell:  # one of them
    uint64_t bits
    Span string

cdef struct Input:  # a column of them
    Integers numbers
    Strings strings
    const uint8_t* missing  # not 0 for each that is null; or NULL

cdef struct Item:  # one that may be null
    Cell cell
    bint is_null


cdef inline Input strings_input(Strings strings) noexcept nogil:
    return Input(integers_of(int64s(NULL, 0)), strings, NULL)
