"""Data in; figures, tables and pages out."""
