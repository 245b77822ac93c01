"""What a pool has around Lucene's design: its memory, its lock, a ledger of addresses, and undo."""
