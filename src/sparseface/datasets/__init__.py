"""Labelled faces: cropped AR, Extended Yale B, ORL, CMU, MFR2, the London set, folders, and rendered heads."""

from sparseface.datasets.faces import Faces, load
from sparseface.datasets.lists import Pairs, load_split, read_pairs
from sparseface.datasets.rendered import render, write_rendered

__all__ = ["Faces", "Pairs", "load", "load_split", "read_pairs", "render", "write_rendered"]
