from cybytepool.core.text cimport Text


cdef Text text_of(str text)
