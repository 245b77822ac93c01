"""A column of documents, as chunks that native code can read."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cybytepool.arrow import decoding, kinds
from cybytepool.arrow.columns import ArrowColumn
from cybytepool.columns import arrow_pieces, chunk
from cybytepool.columns.containers import pieces_of


def document_chunks(column: Any) -> Iterator[tuple[Any, Any]]:
    """Each is a Chunk of tokens and its documents' bounds; or None, after texts or any iterable.

    It raises when it comes to a document that is missing, so that those before it are kept.
    """
    is_array = type(column) in (np.ndarray, np.memmap)
    if isinstance(column, ArrowColumn):
        column.check("documents")
        column.read()
        dictionaries: arrow_pieces.Dictionaries = {}
        for each in column.chunks:
            yield from _arrow_documents(each, dictionaries)
    elif hasattr(column, "categories") or (
        is_array and column.ndim == 1 and column.dtype.kind == "T"
    ):
        (piece,) = pieces_of(column)
        is_text = piece.kind == kinds.TEXT and piece.missing is None
        yield piece.items if is_text and not piece.items.has_surrogates else column, None
    elif getattr(column, "ndim", 1) == 2 and column.shape[1] == 1:
        raise ValueError(
            "documents has two dimensions and one column, so each text would be one token: "
            "pass documents[:, 0], or for single tokens a list of lists"
        )
    elif is_array and column.ndim == 2 and column.dtype.kind == "S":
        bounds = np.arange(len(column) + 1, dtype=np.int64) * column.shape[1]
        yield chunk.of_array(column.ravel()), bounds
    else:
        yield column, None


def _arrow_documents(all: decoding.Items, dictionaries: arrow_pieces.Dictionaries) -> Iterator[Any]:
    documents, bounds = all.before_a_gap(), None
    if documents.size and documents.array.type.kind == kinds.LISTS:
        bounds, tokens = decoding.lists(documents)
        documents = tokens.before_a_gap()
        bounds = bounds[: bounds.searchsorted(documents.size, "right")]
    piece = arrow_pieces.piece_of(documents, dictionaries)
    if piece.size and piece.kind not in (kinds.TEXT, bounds is not None and kinds.BINARY):
        raise TypeError(f"a document must be text or a list of tokens, not {piece.kind}")
    yield piece.items if piece.size else chunk.blanks(0), bounds
    if (documents.size if bounds is None else len(bounds) - 1) < all.size:
        raise TypeError("the document, or one of its tokens, is missing")
