"""Build an index and a MultiMap in shards on Dask's workers, and merge the shards in order.

Run it with UTF-8 text files as arguments: each is a shard, and each line a document.
"""

import sys
from collections.abc import Iterable

from distributed import Client, LocalCluster

from cybytepool import InvertedIndex, MultiMap, split_words

USE = {"file": str, "line": "uint32"}


def index_shard(path: str) -> InvertedIndex:
    index = InvertedIndex()
    with open(path, encoding="utf-8") as lines:
        index.add_many(lines)
    return index


def index_on(client: Client, paths: Iterable[str]) -> InvertedIndex:
    whole = InvertedIndex()
    for shard in client.map(index_shard, list(paths), pure=False):
        whole.merge(shard.result())  # it travels as a pickle, out of band
    return whole


def map_shard(path: str) -> MultiMap:
    """For each word, the file and the line of every use."""
    words, numbers = [], []
    with open(path, encoding="utf-8") as lines:
        for number, line in enumerate(lines, 1):
            found = split_words(line)
            words += found
            numbers += [number] * len(found)
    uses = MultiMap(str, USE)
    uses.add_many(words, {"file": [path] * len(words), "line": numbers})
    return uses


def map_on(client: Client, paths: Iterable[str]) -> MultiMap:
    whole = MultiMap(str, USE)
    for shard in client.map(map_shard, list(paths), pure=False):
        whole.merge(shard.result())
    return whole


if __name__ == "__main__":
    with (
        LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        print(index_on(client, sys.argv[1:]))
        print(map_on(client, sys.argv[1:]))
