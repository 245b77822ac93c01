"""Index shards of a corpus on Dask's workers, and merge them in order.

Run it with UTF-8 text files as arguments: each is a shard, and each line a document.
"""

import sys
from collections.abc import Iterable

from distributed import Client, LocalCluster

from cybytepool import InvertedIndex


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


if __name__ == "__main__":
    with (
        LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        print(index_on(client, sys.argv[1:]))
