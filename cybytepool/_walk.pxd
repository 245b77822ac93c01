from cybytepool._tenant cimport Tenant


# An iterator of read(id), for the ids that a table has now. It raises once that is cleared.
cdef object walk(Tenant table, object read, bint backwards)
