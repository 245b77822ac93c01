from cybytepool.multimap.store cimport RowStore

# Both are locked. Their types are the same.
# If the other still holds keys that were removed, it returns False and does nothing.
cdef bint merge_rows(RowStore store, RowStore other) except -1
