"""Models: from patches and images to codes, and back."""

from __future__ import annotations

import json

import numpy as np

from patchdex import _native
from patchdex._arrays import CODE_BYTES, Bytes, Path, Paths, as_bytes, as_codes, as_paths
from patchdex._pictures import Picture, read_photo
from patchdex._progress import listening

_REFINED_BYTES = 2 * CODE_BYTES


class Model:
    """An encoder and its decoder: `"search"`, `"paper"`, a model file's path or content, or an index.

    It gives the same codes on every machine, and can be pickled.
    """

    def __init__(
        self, source: Path | bytes | _native.Model = "search", *, device: str = "auto"
    ) -> None:
        self._native = (
            source if isinstance(source, _native.Model) else _native.Model(source, device)
        )
        self.name, side, channels = self._native.about()
        self.patch_shape = (side, side, channels)

    @classmethod
    def train(
        cls,
        photos: Paths,
        *,
        recipe: str = "search",
        steps: int | None = None,
        seed: int = 0,
        range: tuple[float, float] | None = None,
        device: str = "auto",
        progress: bool = True,
        **changes: float | str,
    ) -> Model:
        """Train a model on photos, directories or archives. `steps=3000` gives a useful one quickly.

        `changes` to the recipe are those of `patchdex train`: `loss`, `alpha`, `patch`, `channels`,
        `bits`, `mlps`, `hidden`, `batch`, `rate` and `decoder_steps`.
        """
        with listening(progress) as listener:
            return cls(
                _native.Model.train(
                    as_paths(photos),
                    range,
                    recipe,
                    steps,
                    seed,
                    json.dumps(changes),
                    device,
                    listener,
                )
            )

    def save(self, path: Path) -> None:
        """Write the model to a safetensors file."""
        self._native.save(path)

    def encode_patches(self, patches: Bytes, *, refine: bool = False) -> Bytes:
        """The `(N, 12)` codes of `(N, 5, 5, 3)` patches.

        With `refine`, each row has 24 bytes: the code, then its refinement code.
        """
        codes = self._native.encode_patches(self._rows(patches), refine)
        return codes.reshape(-1, _REFINED_BYTES if refine else CODE_BYTES)

    def decode_patches(self, codes: Bytes) -> Bytes:
        """The `(N, 5, 5, 3)` patches that `(N, 12)` codes, or `(N, 24)` refined ones, stand for."""
        is_refined = np.shape(codes)[1:] == (_REFINED_BYTES,)
        rows = as_bytes(codes) if is_refined else as_codes(codes)
        return self._native.decode_patches(rows).reshape(-1, *self.patch_shape)

    def encode(
        self,
        image: Picture,
        *,
        stride: int | None = None,
        range: tuple[float, float] | None = None,
        refine: bool = False,
    ) -> Bytes:
        """The `(rows, columns, 12)` codes of an image's patches; by default, of its tiles.

        `range` is the black and the white of a deep image, as for `read_photo`. With `refine`, each
        patch has 24 bytes: its code, then its refinement code.
        """
        pixels = read_photo(image, range=range)
        codes, columns = self._native.encode(pixels, self._stride(stride), refine)
        return codes.reshape(-1, columns, _REFINED_BYTES if refine else CODE_BYTES)

    def decode(
        self, codes: Bytes, size: tuple[int, int] | None = None, *, stride: int | None = None
    ) -> Bytes:
        """The image that `encode` gave `codes` for.

        `size` is its width and height. Without it, the last patches are taken to lie on the stride.
        """
        codes = as_bytes(codes)
        stride = self._stride(stride)
        side = self.patch_shape[0]
        if codes.ndim != 3 or codes.shape[2] not in (CODE_BYTES, _REFINED_BYTES):
            raise ValueError(
                f"expected codes of shape (rows, columns, 12) or (rows, columns, 24), found {codes.shape}"
            )
        rows, columns = codes.shape[:2]
        width, height = size or ((columns - 1) * stride + side, (rows - 1) * stride + side)
        if columns != _patches_along(width, side, stride) or rows != _patches_along(
            height, side, stride
        ):
            raise ValueError(
                f"{rows} rows of {columns} codes are not {width}×{height} pixels at stride {stride}"
            )
        return self._native.decode(codes.reshape(-1, codes.shape[2]), (width, height), stride)

    def _rows(self, patches: Bytes) -> Bytes:
        patches = as_bytes(patches)
        # Grey patches may come without an axis for their one channel.
        squeezed = tuple(length for length in self.patch_shape if length > 1)
        if patches.shape[1:] not in (self.patch_shape, squeezed):
            raise ValueError(
                f"expected patches of shape {('N', *self.patch_shape)}, found {patches.shape}"
            )
        return patches.reshape(-1, int(np.prod(self.patch_shape)))

    def _stride(self, stride: int | None) -> int:
        if stride is not None and not 1 <= stride <= 255:
            raise ValueError(f"the stride is 1 to 255, not {stride}")
        return stride or self.patch_shape[0]

    def __reduce__(self) -> tuple[type[Model], tuple[bytes]]:
        return Model, (self._native.content(),)

    def __repr__(self) -> str:
        return f"Model({self.name!r})"


def _patches_along(length: int, side: int, stride: int) -> int:
    """How many patches cover `length` pixels. The last may be less than a stride from the one before."""
    return (length - side + stride - 1) // stride + 1
