"""The local web app: pages, and a JSON API over the code that the commands use."""
