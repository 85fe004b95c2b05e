"""The objects that every feature shares, as arrays and DataFrames. They know no file or study."""
