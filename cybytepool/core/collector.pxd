from cybytepool.core.interpreter cimport Thread


cdef void collect_what_is_owed(Thread* thread) noexcept  # once it holds no lock
