"""``python -m sparseface``."""

from sparseface.cli.app import main

main()
