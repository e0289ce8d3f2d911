"""Encoded faces in, evidence out: the matchers, and the fitted score that fuses them."""
