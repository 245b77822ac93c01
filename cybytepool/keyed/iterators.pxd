# Iterators over the keys that a store has now. They take its lock for each step, and raise once any
# key has been removed.

from libc.stdint cimport int64_t

from cybytepool.keyed.store cimport KeyedStore

ctypedef object (*ValuesAt)(KeyedStore store, int64_t id)  # called under the lock

cdef object iterate_keys(KeyedStore store, bint backwards, object then=*)  # or what `then` makes
cdef object iterate_values(KeyedStore store, bint backwards, ValuesAt values_at)
