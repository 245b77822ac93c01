"""The one layer that reads a batch's columns, whatever holds them. It is private."""
