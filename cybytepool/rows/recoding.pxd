# Making a codec forget what it learned only from rows that have gone: categories, and the base of
# its dates. The order of an ordered dictionary belongs to its type, so that keeps all its entries.

cimport cython
from libc.stdint cimport int32_t

from cybytepool.keys.table cimport Keys
from cybytepool.rows.cells cimport Found
from cybytepool.rows.codec cimport Codec
from cybytepool.runtime.machine cimport Span
from cybytepool.storage.overwriting cimport Overwriter


@cython.final
@cython.no_gc
cdef class Recoder:
    cdef Codec old
    cdef Codec renewed
    cdef int32_t** codes  # for each field: NULL, or each old code's new one. -1 if it is unused
    cdef dict arrays      # that hold those, by place
    cdef Found* cells

    cdef int choose_bases(self, Span three_rows) except -1  # or each is the first time that it sees

    # Show it all the rows that stay, or all the keys, and finish. Rows may then be shown again.
    cdef int change(self, Span rows, Overwriter out) except -1 nogil
    cdef int note_keys(self, Keys keys) except -1
    cdef Codec finish(self)

cdef Recoder recoder_for(Codec codec, bint forgets_bases)  # None if there is nothing to forget
