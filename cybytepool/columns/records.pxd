from cybytepool.inputs.cells cimport Item


cdef class Record:  # the types of a key or of a value: a single one, or named fields
    cdef list names  # or None, for a single one
    cdef list types
    cdef str name    # for messages
    cdef str plural

    # Each fills an item for each field, and returns what keeps those valid. See Type.
    cdef object to_items(self, object given, Item* items)
    cdef object find_items(self, object given, Item* items)

    # A column for each field. What must be read to fill them is added to `readers`, and what each
    # of those reads to `arguments`. `found` is what columns_in found in `given`.
    cdef list columns_for(
        self, object given, list found, bint is_sought, list readers, list arguments
    )
    cdef list read_sought(self, object given)  # call the first one's hide_absent afterwards
    cdef list forms(self)  # each with its name, or None
