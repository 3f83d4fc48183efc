"""The search of sparse rows: an inverted index shortlists, and a merge of two rows decides."""
