"""The names by which pickles refer to the library. None may ever go."""

import sys

from cybytepool.storage.pickles import restore

__all__ = ["restore"]

# A pickle names the module of a class or function that it holds, as a defaultdict(TermTable) does.
# A released module that is renamed joins these.
FORMER_MODULES = "_allocator _int_table _reader _terms _vocabulary _words _writer core.workers"
for module in FORMER_MODULES.split():
    sys.modules[f"cybytepool.{module}"] = sys.modules["cybytepool"]
