"""A batch's integers and strings, as native code reads them."""
