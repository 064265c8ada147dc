"""Read the photos and codes of an index without patchdex, by what docs/formats.md says.

python examples/read_index.py photos.pdx
"""

import struct
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

HEADER = 64
CODE_BYTES = 12
FLAG = 1 << 31


class Archive:
    """An rkyv archive. Every `at` counts bytes from its start."""

    def __init__(self, content: bytes) -> None:
        self.content = content

    def number(self, kind: str, at: int) -> int:
        return int(struct.unpack_from("<" + kind, self.content, at)[0])

    def root(self, size: int) -> int:
        return len(self.content) - size

    def items(self, at: int, size: int) -> range:
        """Where each item of a list lies."""
        first = at + self.number("i", at)
        return range(first, first + size * self.number("I", at + 4), size)

    def text(self, at: int) -> str:
        field = self.content[at : at + 8]
        if field[0] & 0xC0 != 0x80:
            return field.rstrip(b"\xff").decode()
        tagged = self.number("I", at)
        length = tagged & 0x3F | tagged >> 8 << 6
        first = at + self.number("i", at + 4)
        return self.content[first : first + length].decode()

    def ids(self, at: int) -> NDArray[np.int64]:
        runs = [
            np.arange(self.number("Q", run), self.number("Q", run + 8))
            for run in self.items(at, 24)
        ]
        return np.concatenate([np.arange(0), *runs])


class Entry(NamedTuple):
    path: bytes
    ids: range


class Index:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        content = (folder / "patchdex.manifest").read_bytes()
        if (
            content[:12] != b"PDXINDEX\2\0\0\0"
            or zlib.crc32(content[:-4]).to_bytes(4, "little") != content[-4:]
        ):
            raise ValueError(f"{folder} is not a whole index of format version 2")
        self.manifest = Archive(content[HEADER:-4])

    def _file(self, at: int, extension: str) -> bytes:
        """The content of a file, from its header on and without its checksums."""
        number = self.manifest.number("Q", at + 8)
        length = self.manifest.number("Q", at + 16)
        return (self.folder / f"{number:08}.{extension}").read_bytes()[:length]

    def attachment(self, name: str) -> bytes:
        for at in self.manifest.items(self.manifest.root(32) + 24, 40):
            if self.manifest.text(at) == name:
                return self._file(at + 8, "attachment")[HEADER:]
        raise KeyError(name)

    def entries(self) -> Iterator[Entry]:
        directory = Archive(self.attachment("directory"))
        for page_at in directory.items(directory.root(72) + 60, 48):
            volume = self.attachment(f"entries-{directory.number('Q', page_at + 16)}")
            offset = directory.number("Q", page_at + 24)
            page = Archive(volume[offset : offset + directory.number("I", page_at + 32)])
            for at in page.items(page.root(8), 152):
                path = page.items(at, 1)
                ids = range(page.number("Q", at + 48), page.number("Q", at + 56))
                yield Entry(page.content[path.start : path.stop], ids)

    def codes(self) -> dict[int, bytes]:
        """The code of each id of the main table."""
        main_table = self.manifest.items(self.manifest.root(32) + 16, 32)[0]
        found: dict[int, bytes] = {}
        for at in self.manifest.items(main_table + 20, 144):
            ids = self.manifest.ids(at + 56)
            live = set(self.manifest.ids(at + 64).tolist())
            rows = self._rows(at)
            found |= {int(ids[row]): code for row, code in rows if ids[row] in live}
        return found

    def _rows(self, at: int) -> Iterator[tuple[int, bytes]]:
        """Each row of a segment, with its code."""
        content = self._file(at, "segment")
        _, codes, repeated, leaves, blocks = struct.unpack_from(
            "<5I", self.manifest.content, at + 32
        )
        sizes = {
            "planes": CODE_BYTES * codes + 32,
            "repeats": 4 * repeated,
            "slots": 4 * codes,
            "bounds": 25 * (blocks - 1) + 32,
            "starts": 4 * (blocks + 1),
        }
        if not self.manifest.number("B", at + 54):
            sizes = {"repeats": sizes["repeats"], **sizes}
        arrays = {}
        end = HEADER
        for name, size in sizes.items():
            start = end + -end % 64
            end = start + size
            arrays[name] = content[start:end]
        repeats, slots, starts = (
            np.frombuffer(arrays[name], "<u4").tolist() for name in ("repeats", "slots", "starts")
        )

        for first, after in zip(starts[:leaves], starts[1:], strict=False):
            planes = arrays["planes"][CODE_BYTES * first : CODE_BYTES * after]
            for lane, slot in enumerate(slots[first:after]):
                code = planes[lane :: after - first]
                if slot < FLAG:
                    yield slot, code
                    continue
                for repeat in range(slot - FLAG, repeated):
                    yield repeats[repeat] % FLAG, code
                    if repeats[repeat] >= FLAG:
                        break


if __name__ == "__main__":
    index = Index(Path(sys.argv[1]))
    every_code = index.codes()
    for entry in index.entries():
        digest = zlib.crc32(b"".join(every_code[number] for number in entry.ids))
        print(
            f"{entry.ids.start} {entry.ids.stop} {digest:08x} {entry.path.decode(errors='replace')}"
        )
