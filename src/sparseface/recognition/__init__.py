"""People: the recogniser, its calibration, and the gallery file."""
