"""An InvertedIndex's documents and postings."""
