"""`python -m sparring`."""

from sparring.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
