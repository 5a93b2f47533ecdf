"""The command line."""

from hbci.cli.commands import main

__all__ = ["main"]
