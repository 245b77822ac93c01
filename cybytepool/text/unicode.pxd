# What the running Python knows of each character, for use without the GIL.
#
# Facts are gathered a page at a time on first need, and then never change or move.
# Any thread may call these functions at any time.

from libc.stdint cimport uint16_t, uint32_t, uint8_t

from cybytepool.runtime.machine cimport unlikely
from cybytepool.runtime.system cimport load_acquire


cdef enum:
    PAGE_SHIFT = 11
    PAGE_SIZE = 1 << PAGE_SHIFT
    NUM_PAGES = 0x110000 >> PAGE_SHIFT
    CLASS_SHIFT = 24  # a part of a decomposition has its combining class above its code point

cdef enum:  # what a character does in a word
    GAP     # ends it
    LETTER  # begins or continues it
    ALONE   # begins one that only marks continue
    MARK    # continues it

cdef enum:  # how a character bears on whether a sigma near it is final
    UNCASED
    CASED
    CASE_IGNORABLE

cdef struct Facts:
    uint32_t lower           # σ for every sigma: only its word can tell if it is final
    uint16_t first_part      # where its decomposition is among those of its page
    uint8_t num_parts        # 0 if it does not decompose
    uint8_t role
    uint8_t casing
    uint8_t combining_class
    uint8_t is_boundary      # NFC treats the text before it and the text from it on separately
    uint8_t may_change       # NFC replaces it, or may compose it with what is before it

# Each is NULL, or PAGE_SIZE Facts followed by the parts of their decompositions.
cdef void* fact_pages[NUM_PAGES]

cdef void* load_page(uint32_t number) except NULL nogil
cdef uint32_t composite_of(uint32_t first, uint32_t second) noexcept nogil


cdef inline const Facts* facts_of(uint32_t code) except NULL nogil:
    cdef void* page = load_acquire(&fact_pages[code >> PAGE_SHIFT])
    if unlikely(page == NULL):
        page = load_page(code >> PAGE_SHIFT)
    return <const Facts*>page + (code & (PAGE_SIZE - 1))


cdef inline const uint32_t* parts_of(uint32_t code, const Facts* facts) noexcept nogil:
    """The full canonical decomposition of a character, given its facts."""
    return <const uint32_t*>(facts - (code & (PAGE_SIZE - 1)) + PAGE_SIZE) + facts.first_part
