"""A site's data: data sets, names, and a reader for each kind of file."""
