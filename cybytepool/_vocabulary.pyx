"""Vocabulary."""

cimport cython

from cybytepool._terms cimport TermTable

import copy


@cython.final
@cython.no_gc
cdef class Vocabulary:
    """An index's terms: a TermTable that can only be read."""

    cdef TermTable table

    def __cinit__(self, TermTable table not None):
        self.table = table

    def __repr__(self) -> str:
        return f"<Vocabulary: {len(self)} terms>"

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, term: str | Buffer) -> bool:
        return term in self.table

    def __getitem__(self, id: int) -> bytes:
        return self.table[id]

    def __iter__(self) -> Iterator[bytes]:
        return map(self.__getitem__, range(len(self)))

    def __reduce__(self) -> tuple:
        return Vocabulary, (copy.copy(self.table),)  # the index's own must not get out

    def find(self, term: str | Buffer) -> int:
        """The id of a term, or -1."""
        return self.table.find(term)

    def find_many(self, terms: Iterable[str | Buffer]) -> np.ndarray:
        """find() for each of `terms`, as an int32 array. See TermTable.find_many."""
        return self.table.find_many(terms)

    def sorted_ids(self) -> np.ndarray:
        """All ids, in the byte order of their terms."""
        return self.table.sorted_ids()

    def export(self) -> tuple[np.ndarray, np.ndarray]:
        """All terms as (offsets, data): term i is data[offsets[i]:offsets[i + 1]]."""
        return self.table.export()
