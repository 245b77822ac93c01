"""Reading a few rows. It calls no code of the user's, and uses nothing up."""

cimport cybytepool.runtime.numpy_api as cnp
from cybytepool.columns.records cimport take_plain_row
from cybytepool.columns.typed cimport DOUBLE, SINGLE, Type, take_plain

cnp.PyArray_ImportNumPyAPI()


cdef tuple few_items(object column, Type field):
    """In a tuple, which no other thread can change. None, if they are not few."""
    if type(column) is cnp.ndarray and cnp.PyArray_NDIM(column) == 1:
        is_exact = cnp.PyArray_ISINTEGER(column) or (
            field.plain in (DOUBLE, SINGLE) and column.dtype is field.dtype
        )
        column = column.tolist() if is_exact and len(column) <= FEW_ROWS else None
    if (type(column) is not list and type(column) is not tuple) or len(column) > FEW_ROWS:
        return None
    cdef tuple items = tuple(column)
    return items if len(items) <= FEW_ROWS else None


cdef Py_ssize_t take_table(
    Record record, dict table, Item* items, Py_ssize_t stride, list owners
) except -1:
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t f, i
    cdef Type field
    for f, field in enumerate(record.types):
        column = few_items(table.get(record.names[f]), field)
        if column is None or (f and len(column) != count):
            return 0
        owners.append(column)
        count = len(column)
        for i in range(count):
            items[i * stride + f].is_null = False
            if not take_plain(field, column[i], &items[i * stride + f].cell):
                return 0
    return count


cdef Py_ssize_t take_few(
    Record record, object given, Item* items, Py_ssize_t stride, list owners
) except -1:
    if type(given) is dict and record.names is not None:
        return take_table(record, given, items, stride, owners)
    cdef tuple rows = few_items(given, <Type>record.types[0])
    if rows is None:
        return 0
    owners.append(rows)
    for row in rows:
        if not take_plain_row(record, row, items):
            return 0
        items += stride
    return len(rows)
