"""The names by which pickles refer to the library. None may ever go."""

import sys

from cybytepool.storage.pickles import restore

__all__ = ["restore"]

# A pickle names the module of a class or function that it holds, as a defaultdict(TermTable) does.
for module in "allocator", "int_table", "reader", "terms", "vocabulary", "words", "writer":
    sys.modules[f"cybytepool._{module}"] = sys.modules["cybytepool"]
