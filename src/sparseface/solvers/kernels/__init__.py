"""Compiled kernels. They take checked, C-ordered arrays; the modules above them do the checking."""
