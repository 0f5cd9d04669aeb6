"""Caffe logs its whole set-up, so a log holds the graph and, often, the net itself."""
