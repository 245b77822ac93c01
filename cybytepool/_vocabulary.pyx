"""Vocabulary."""

cimport cython

from cybytepool._terms cimport TermTable

import copy


@cython.final
@cython.no_gc
cdef class Vocabulary:
    """An index's terms: a TermTable that can only be read. Get it from InvertedIndex.terms.

    It follows the index as that grows. len(), `in`, iteration and terms[id] work, and the last
    two give bytes.
    """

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
        """Look up each term, adding nothing.

        Args:
            terms: A column of str or bytes-like objects.

        Returns:
            An int32 array with the id of each term, or -1 where it is absent.

        Raises:
            TypeError: If a term is missing, or is neither a str nor bytes-like.
            ValueError: If a str has a lone surrogate.

        >>> index = InvertedIndex()
        >>> index.add_many(["pear fig"])
        >>> index.terms.find_many(["fig", "plum"]).tolist()
        [1, -1]
        """
        return self.table.find_many(terms)

    def sorted_ids(self) -> np.ndarray:
        """Sort the ids by the bytes of their terms. No term's id changes.

        Returns:
            An int32 array of all ids.

        Raises:
            MemoryError: If there is no room to sort them.

        >>> index = InvertedIndex()
        >>> index.add_many(["pear fig"])
        >>> [index.terms[id] for id in index.terms.sorted_ids()]
        [b'fig', b'pear']
        """
        return self.table.sorted_ids()

    def export(self) -> tuple[np.ndarray, np.ndarray]:
        """Copy out all terms, end to end, in the order of their ids.

        Returns:
            (offsets, data), of int64 and uint8. Term i is data[offsets[i]:offsets[i + 1]].

        Raises:
            MemoryError: If there is no room for the arrays.

        >>> index = InvertedIndex()
        >>> index.add_many(["pear fig"])
        >>> offsets, data = index.terms.export()
        >>> offsets.tolist(), data.tobytes()
        ([0, 4, 7], b'pearfig')
        """
        return self.table.export()
