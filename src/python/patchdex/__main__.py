"""The `patchdex` command."""

import sys

from patchdex import _native


def main() -> None:
    sys.exit(_native.main(["patchdex", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
