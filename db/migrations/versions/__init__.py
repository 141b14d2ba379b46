"""One file for each revision, named NNNN_subject.py."""
