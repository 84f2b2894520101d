"""`python -m fedrepro` is the same as the command `fedrepro`."""

from fedrepro.cli import main

main()
