# A batch of a few plain items, for which setting up columns would cost more than all the rest.

from cybytepool.columns.records cimport Record
from cybytepool.inputs.cells cimport Item


cdef enum:
    FEW_ROWS = 32

# Fill a row of items every `stride`, and return how many rows. It returns 0 for any other batch,
# and so for every bad one. What keeps the items valid is added to `owners`.
cdef Py_ssize_t take_few(
    Record record, object given, Item* items, Py_ssize_t stride, list owners
) except -1
