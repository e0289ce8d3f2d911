"""Scenarios, protocols and the papers' experiments. They return data and draw nothing."""
