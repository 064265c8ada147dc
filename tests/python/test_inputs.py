"""No input is passed over in silence, and an image has the same pixels in every form."""

import io
import random
import stat
import subprocess
import sys
import tarfile
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tifffile
from conftest import SAMPLES
from numpy.typing import NDArray
from patchdex import Collection, Model, read_photo
from PIL import Image, ImageOps, PngImagePlugin

pytestmark = pytest.mark.filterwarnings("ignore:skipped", "ignore:Duplicate name")

COFFEE = read_photo(SAMPLES / "coffee.png")
CUP = COFFEE[100:180, 200:320]
SPOON = COFFEE[240:320, 300:420]


def encode_image(pixels: NDArray[Any], format: str = "PNG", **options: Any) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def build_index(*paths: str) -> Collection:
    return Collection.build("index", paths, pixels=True)


class RandomFiles:
    """Seeded random files and containers, in which every image is different noise."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)

    def make_pixels(self, side: int = 16) -> NDArray[np.uint8]:
        return np.frombuffer(self.random.randbytes(side * side), np.uint8).reshape(side, side)

    def make_files(self, depth: int) -> list[tuple[str, bytes]]:
        makers = {
            "png": lambda: encode_image(self.make_pixels()),
            "bin": lambda: encode_image(self.make_pixels()),
            "jpg": lambda: b"damaged",
            "mp4": lambda: b"video",
            "txt": lambda: b"label",
            "tif": self.make_tiff,
            "parquet": self.make_parquet,
        }
        if depth < 2:
            makers |= {"tar": lambda: self.make_tar(depth), "zip": lambda: self.make_zip(depth)}
        files = []
        for extension in self.random.choices(list(makers), k=20 if depth == 0 else 7):
            directory = self.random.choice(["", "", "", "class/", ".hidden/"])
            files.append(
                (f"{directory}{self.random.choice('ab')}.{extension}", makers[extension]())
            )
        return files

    def make_tar(self, depth: int) -> bytes:
        with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
            for name, content in self.make_files(depth + 1):
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
                if self.random.random() < 0.3:
                    link = tarfile.TarInfo(f"link{Path(name).suffix}")
                    link.type = self.random.choice([tarfile.LNKTYPE, tarfile.SYMTYPE])
                    link.linkname = name
                    archive.addfile(link)
        return file.getvalue()

    def make_zip(self, depth: int) -> bytes:
        compression = self.random.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
        with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
            for number, (name, content) in enumerate(self.make_files(depth + 1)):
                archive.writestr(name, content)
                if self.random.random() < 0.3:
                    link = zipfile.ZipInfo(f"link-{number}{Path(name).suffix}")
                    link.external_attr = (stat.S_IFLNK | 0o777) << 16
                    archive.writestr(link, name)
        return file.getvalue()

    def make_tiff(self) -> bytes:
        with tifffile.TiffWriter(file := io.BytesIO(), bigtiff=self.random.random() < 0.5) as tiff:
            tiff.write(self.make_pixels(32))
            for _ in range(self.random.randrange(4)):
                is_thumbnail = self.random.random() < 0.3
                tiff.write(self.make_pixels(self.random.choice([16, 32])), subfiletype=is_thumbnail)
            if self.random.random() < 0.5:
                frames = np.stack([self.make_pixels() for _ in range(self.random.randint(2, 5))])
                tiff.write(frames, photometric="minisblack", truncate=True)
        return file.getvalue()

    def make_parquet(self) -> bytes:
        def make_cell() -> bytes | None:
            return encode_image(self.make_pixels()) if self.random.random() < 0.5 else None

        def make_struct() -> dict[str, bytes] | None:
            return {"bytes": content} if (content := make_cell()) else None

        def make_list() -> list[Any] | None:
            return self.random.choice([None, [], [make_struct() for _ in range(3)]])

        struct = pa.struct({"bytes": pa.binary(), "path": pa.string()})
        layouts = [(make_cell, pa.binary()), (make_struct, struct), (make_list, pa.list_(struct))]
        columns = {"label": pa.array(["cup"] * 6), "digest": pa.array([b"\1\2"] * 6)}
        for name in self.random.sample(["Image", "reference", "views"], self.random.randrange(4)):
            make_value, type = self.random.choice(layouts)
            columns[name] = pa.array([make_value() for _ in range(6)], type)
        pq.write_table(
            pa.table(columns),
            file := io.BytesIO(),
            row_group_size=self.random.randint(1, 6),
            write_statistics=self.random.random() < 0.5,
            data_page_version=self.random.choice(["1.0", "2.0"]),
        )
        return file.getvalue()


def list_cells(value: Any) -> list[bytes]:
    if isinstance(value, dict | list):
        children = value.values() if isinstance(value, dict) else value
        return [cell for child in children for cell in list_cells(child)]
    return [value] if isinstance(value, bytes) and value.startswith(b"\x89PNG") else []


def list_items(name: str, content: bytes) -> list[bytes | str]:
    """What Python's readers find in a file: each image's grey pixels, `unread` or `passed_over`."""
    file, path = io.BytesIO(content), Path(name)
    items: list[bytes | str] = []
    match path.suffix:
        case ".tar":
            with tarfile.open(fileobj=file) as tar:
                for member in tar.getmembers():
                    items += list_items(member.name, tar.extractfile(member).read())
        case ".zip":
            with zipfile.ZipFile(file) as archive:
                for info in archive.infolist():
                    stored = archive.read(info)
                    is_link = stat.S_ISLNK(info.external_attr >> 16)
                    items += list_items(
                        info.filename, archive.read(stored.decode()) if is_link else stored
                    )
        case ".tif":
            with tifffile.TiffFile(file) as tiff:
                for level in [level for series in tiff.series for level in series.levels]:
                    frames = level.asarray().reshape(-1, *level.keyframe.shape)
                    is_reduced = level.keyframe.is_reduced
                    items += ["passed_over" if is_reduced else frame.tobytes() for frame in frames]
        case ".parquet":
            cells = list_cells(pq.read_table(file).to_pylist())
            items = [Image.open(io.BytesIO(cell)).tobytes() for cell in cells] or ["passed_over"]
        case ".png" | ".bin":
            items = [Image.open(file).tobytes()]
        case _:
            items = ["passed_over" if path.suffix == ".txt" else "unread"]
    if ".hidden" in path.parts:
        return [item if item == "passed_over" else "unread" for item in items]
    return items


@pytest.mark.parametrize("seed", range(12))
def test_each_file_member_page_and_cell_is_counted_exactly_once(tmp_path: Path, seed: int) -> None:
    expected: Counter[bytes | str] = Counter()
    for name, content in dict(RandomFiles(seed).make_files(0)).items():
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).write_bytes(content)
        expected.update(list_items(name, content))
    index = Collection.build(tmp_path / "index", tmp_path / "data")
    summary = index.update(tmp_path / "data")
    paths = index.photos + [file["path"] for file in index.unread]
    assert len(set(paths)) == len(paths)
    actual = Counter(index.pixels(path).values[:, :, 0].tobytes() for path in index.photos)
    actual.update(unread=len(index.unread), passed_over=sum(summary["passed_over"].values()))
    assert actual == expected


def test_parquet_cells_are_named_by_column_row_and_item(workspace: Path) -> None:
    cup, spoon = ({"bytes": encode_image(pixels)} for pixels in (CUP, SPOON))
    table = pa.table(
        {
            "Image": [None] * 11 + [cup],
            "reference": [None] * 10 + [spoon["bytes"], None],
            "views": [None, [], [cup, None, spoon]] + [[]] * 9,
            "encoded": ["/9j/4AAQ"] + [None] * 11,
            "pixels": [[[0, 255]]] * 12,
        }
    )
    pq.write_table(table, "t.parquet", row_group_size=10)
    index = build_index("t.parquet")
    names = ["Image/11", "reference/10", "views/2.0", "views/2.2"]
    assert index.photos == [f"t.parquet/{name}" for name in names]
    assert [file["path"] for file in index.unread] == ["t.parquet/encoded/0", "t.parquet/pixels"]
    assert np.array_equal(read_photo("t.parquet/views/2.2"), SPOON)


@pytest.mark.parametrize("is_list", [False, True])
def test_a_row_group_that_memory_cannot_hold_is_streamed(workspace: Path, is_list: bool) -> None:
    cells = [encode_image(pixels[:10, :10]) + bytes(2 << 20) for pixels in (CUP, SPOON)]
    chunk = pa.array([[cell] for cell in cells] if is_list else cells)
    table = pa.table({"image": pa.chunked_array([chunk] * 200)})
    options = {"use_dictionary": False, "write_batch_size": 1, "write_statistics": False}
    pq.write_table(table, "t.parquet", compression="zstd", **options)
    assert pq.read_metadata("t.parquet").row_group(0).total_byte_size > 800 << 20
    command = [sys.executable, "-m", "patchdex", "index", "t.parquet", "-o", "index", "--threads=2"]
    limit = 'ulimit -d 600000; OPENBLAS_NUM_THREADS=1 exec "$@"'
    subprocess.run(["bash", "-c", limit, "-", *command], check=True)
    paths = Collection("index").photos
    assert len(paths) == 400 and np.array_equal(read_photo(paths[333]), SPOON[:10, :10])


def test_a_half_size_page_is_a_level_only_if_it_shows_the_page_before(workspace: Path) -> None:
    for name, second in [("levels.tif", CUP), ("pages.tif", SPOON)]:
        with tifffile.TiffWriter(name) as tiff:
            tiff.write(CUP)
            for factor in (2, 4):
                tiff.write(np.asarray(Image.fromarray(second).reduce(factor)))
    assert build_index("levels.tif", "pages.tif").photos == [
        "levels.tif",
        "pages.tif/0",
        "pages.tif/1",
    ]


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"byteorder": ">", "bigtiff": True}])
def test_every_frame_of_a_truncated_stack_is_read(workspace: Path, options: dict[str, Any]) -> None:
    frames = np.stack([COFFEE[:40, x : x + 60, 0] for x in range(0, 500, 100)])
    tifffile.imwrite("stack.tif", frames.astype(np.uint16) * 257, truncate=True, **options)
    assert len(tifffile.TiffFile("stack.tif").pages) == 1
    paths = build_index("stack.tif").photos
    assert np.array_equal([read_photo(path)[:, :, 0] for path in paths], frames)
    with pytest.raises(ValueError, match="TIFF stack that is no file"):
        Collection.build("other", [Path("stack.tif").read_bytes()], strict=True)


def test_arrays_are_read_where_they_are_named_and_counted_where_they_are_found(
    workspace: Path,
) -> None:
    np.savez_compressed("photos/all.npz", x=np.stack([CUP, SPOON]), one=CUP, y=np.arange(2))
    np.savez("photos/boxes.npz", boxes=np.zeros((100, 4)))
    unread = [(file["path"], file["cause"]) for file in Collection.build("found", "photos").unread]
    assert unread == [(f"photos/all.npz/{name}.npy", "array") for name in ("one", "x")]
    index = build_index("photos/all.npz")
    assert np.array_equal([read_photo(path) for path in index.photos], [CUP, CUP, SPOON])
    assert not index.unread


def test_a_container_without_its_extension_is_known_by_its_signature(tmp_path: Path) -> None:
    files = RandomFiles(0)
    pq.write_table(pa.table({"image": [encode_image(CUP)]}), table := io.BytesIO())
    contents = {
        "a.tar": files.make_tar(2),
        "b.zip": files.make_zip(2),
        "c.parquet": table.getvalue(),
    }
    (tmp_path / "data").mkdir()
    (tmp_path / "data/IM0001").write_bytes(bytes(128) + b"DICM\2\0\0\0")
    expected = ["unread"]
    for name, content in contents.items():
        (tmp_path / "data" / Path(name).stem).write_bytes(content)
        expected += list_items(name, content)
    index = Collection.build(tmp_path / "index", tmp_path / "data")
    assert len(index.photos) == sum(isinstance(item, bytes) for item in expected)
    assert len(index.unread) == expected.count("unread")


def test_three_planes_are_one_image_or_an_error(workspace: Path) -> None:
    planes = np.moveaxis(CUP, 2, 0)
    assert np.array_equal(read_photo(planes), CUP)
    with pytest.raises(ValueError, match="ambiguous"):
        Collection.build("index", planes)
    np.save("planes.npy", planes)
    with pytest.raises(ValueError, match="one RGB image or three grey"):
        Collection.build("index", "planes.npy", strict=True)


def make_exif(orientation: int) -> bytes:
    exif = Image.Exif()
    exif[274] = orientation
    return exif.tobytes()


def make_png_text(keyword: str, text: str, is_compressed: bool) -> dict[str, Any]:
    info = PngImagePlugin.PngInfo()
    add_text = info.add_itxt if keyword.startswith("XML") else info.add_text
    add_text(keyword, text, zip=is_compressed)
    return {"pnginfo": info}


XMP_ATTRIBUTE = '<rdf:Description tiff:Orientation="6"/>'
XMP_ELEMENT = "<rdf:Description><tiff:Orientation>6</tiff:Orientation></rdf:Description>"
RAW_EXIF = f"\nexif\n{len(make_exif(6)):8}\n{make_exif(6).hex()}\n"


@pytest.mark.parametrize(
    ("format", "options"),
    [
        ("PNG", {"exif": make_exif(6)}),
        ("PNG", make_png_text("Raw profile type exif", RAW_EXIF, False)),
        ("PNG", make_png_text("Raw profile type exif", RAW_EXIF, True)),
        ("PNG", make_png_text("XML:com.adobe.xmp", XMP_ATTRIBUTE, False)),
        ("PNG", make_png_text("XML:com.adobe.xmp", XMP_ELEMENT, True)),
        ("JPEG", {"xmp": XMP_ATTRIBUTE.encode(), "subsampling": 0}),
        ("JPEG", {"xmp": XMP_ELEMENT.encode(), "exif": make_exif(8), "subsampling": 0}),
        ("WEBP", {"xmp": XMP_ELEMENT.encode(), "lossless": True}),
        ("TIFF", {"tiffinfo": {700: XMP_ATTRIBUTE.encode()}, "compression": "tiff_lzw"}),
    ],
)
def test_every_form_of_an_image_is_turned_as_pillow_turns_it(
    tmp_path: Path, format: str, options: dict[str, Any]
) -> None:
    (path := tmp_path / "image").write_bytes(content := encode_image(CUP, format, **options))
    expected = np.asarray(ImageOps.exif_transpose(Image.open(path)))
    assert expected.shape == (120, 80, 3)
    for form in (path, content, Image.open(path), expected):
        # JPEG decoders differ in their rounding.
        assert np.abs(read_photo(form) - expected.astype(int)).max() <= 4 * (format == "JPEG")


@pytest.mark.parametrize("mode", ["1", "L", "LA", "RGB", "RGBA", "I;16", "I", "F"])
def test_an_image_has_the_same_pixels_in_every_form(tmp_path: Path, mode: str) -> None:
    image = Image.fromarray(CUP[:, :, 0] if mode in ("I;16", "I", "F") else CUP).convert(mode)
    if mode.endswith("A"):
        image.putalpha(Image.fromarray(SPOON[:, :, 0]))
    image.save(path := tmp_path / "image.tif")
    for form in (path.read_bytes(), Image.open(path), np.asarray(image)):
        assert np.array_equal(read_photo(form), read_photo(path))


@pytest.mark.parametrize("mode", ["RGBX", "RGBa", "HSV", "YCbCr", "LAB", "P", "PA", "CMYK"])
def test_a_pillow_image_of_any_mode_is_what_convert_shows(mode: str) -> None:
    image = Image.fromarray(CUP).convert({"PA": "P", "RGBa": "RGBA"}.get(mode, "RGB")).convert(mode)
    expected = image.convert("RGBA") if mode == "RGBa" else image
    assert np.array_equal(read_photo(image), expected.convert("RGB"))


@pytest.mark.parametrize("white", [1, 255])
def test_dim_rgb_floats_are_scaled_and_not_stretched(tmp_path: Path, white: int) -> None:
    dim = (CUP * 0.3017 / 255 * white).astype(np.float32)
    tifffile.imwrite(path := tmp_path / "dim.tif", dim, photometric="rgb")
    for form in (dim, np.moveaxis(dim, 2, 0), path):
        assert np.abs(read_photo(form) - CUP * 0.3017).max() < 0.51
    full_range = (0, 0.3017 * white)
    assert np.array_equal(Model().encode(dim, range=full_range), Model().encode(CUP))
