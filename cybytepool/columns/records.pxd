from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE

from cybytepool.columns.typed cimport Type, take_plain
from cybytepool.inputs.cells cimport Item


cdef class Record:  # the types of a key or of a value: a single one, or named fields
    cdef list names  # or None, for a single one
    cdef list types
    cdef list places  # 0, 1, 2...
    cdef dict places_by_name
    cdef str name    # for messages
    cdef str plural

    # Fill an item for each field, and return what keeps those valid. See Type.
    cdef object to_items(self, object given, Item* items, bint is_sought)

    # The Arguments in a column, a table or rows. Once they are lined up, a Column for each field.
    cdef list arguments_in(self, object given)
    cdef list read(self, list arguments, bint is_sought)

    cdef list places_of(self, object names, str argument)  # of one field or several; None is all
    cdef list forms(self)  # each with its name, or None


cdef inline bint take_plain_row(Record record, object given, Item* items) noexcept:
    """take_plain for each field."""
    cdef Py_ssize_t f
    if record.names is None:
        items.is_null = False
        return take_plain(<Type>PyList_GET_ITEM(record.types, 0), given, &items.cell)
    if type(given) is not tuple or PyTuple_GET_SIZE(given) != PyList_GET_SIZE(record.types):
        return False
    for f in range(PyTuple_GET_SIZE(given)):
        items[f].is_null = False
        if not take_plain(
            <Type>PyList_GET_ITEM(record.types, f),
            <object>PyTuple_GET_ITEM(given, f),
            &items[f].cell,
        ):
            return False
    return True
