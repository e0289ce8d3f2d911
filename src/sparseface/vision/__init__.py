"""Pixels: reading images, finding faces, warping, and features."""
