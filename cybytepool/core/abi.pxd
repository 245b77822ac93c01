# A module that cimports the library imports this class before anything else of ours, so one
# that was built for other declarations gets an ImportError.

cdef class cybytepool_abi_3:
    pass
