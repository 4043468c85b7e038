"""`python -m edge_ne`."""

from edge_ne.cli import main

if __name__ == "__main__":
    main()
