"""Uncompressed FITS images, read ten times as fast as by astropy, which takes all other files.

The objects have as much of the interface of astropy's as `formats.frames` uses.
"""

import math
import mmap
import os
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

_BLOCK, _CARD, _KEY = 2880, 80, 8
_TYPES = {8: ">u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
_MOST_READ = 1 << 20
"""Bytes. A larger file is mapped, so that only the part in use takes memory."""
_END = b"END".ljust(_KEY)
_DISTORTION = "D2IMARR", "WCSDVARR"

type _Content = bytes | mmap.mmap


class Header:
    """Each value is parsed when it is asked for."""

    def __init__(self, content: _Content, start: int) -> None:
        end = content.find(_END, start)
        while end > 0 and end % _CARD:
            end = content.find(_END, end + 1)
        if end < 0:
            raise ValueError("no END")
        self._text = content[start : end + _CARD]
        keys = np.frombuffer(self._text, f"S{_KEY}")[:: _CARD // _KEY].tolist()
        # Of a repeated key, the first counts.
        self._cards = dict(zip(keys[::-1], range(end - start, -1, -_CARD), strict=True))
        self.size = _whole_blocks(len(self._text))

    def __contains__(self, key: str) -> bool:
        return key.ljust(_KEY).encode() in self._cards

    def get(self, key: str, default: Any = None) -> Any:
        at = self._cards.get(key.ljust(_KEY).encode())
        if at is None:
            return default
        text = self._text[at + _KEY + 1 : at + _CARD].decode("latin-1").lstrip()
        if text.startswith("'"):
            return text[1:].replace("''", "\0").partition("'")[0].replace("\0", "'").rstrip()
        word = text.partition("/")[0].rstrip()
        try:
            return int(word) if word.lstrip("+-").isdecimal() else float(word.replace("D", "E"))
        except ValueError:
            return {"T": True, "F": False, "": default}.get(word, word)

    def tostring(self) -> str:
        return self._text.decode("latin-1")


class Hdu:
    def __init__(self, content: _Content, start: int) -> None:
        self.header = header = Header(content, start)
        self.name = str(header.get("EXTNAME", "" if start else "PRIMARY"))
        self.ver = header.get("EXTVER", 1)
        self.is_image = not start or header.get("XTENSION") == "IMAGE"
        self.shape = tuple(
            header.get(f"NAXIS{n}") for n in range(min(header.get("NAXIS"), 9), 0, -1)
        )
        self._type = np.dtype(_TYPES[header.get("BITPIX")])
        self._content, self._start = content, start + header.size
        count = math.prod(self.shape) + header.get("PCOUNT", 0) if self.shape else 0
        end = self._start + count * self._type.itemsize
        is_special = "ZIMAGE" in header or "GROUPS" in header or self.name in _DISTORTION
        if is_special or count < 0 or end > len(content) or not isinstance(end, int):
            raise ValueError("not plain")
        self.end = _whole_blocks(end)

    @property
    def data(self) -> NDArray[Any]:
        stored = np.frombuffer(self._content, self._type, math.prod(self.shape), self._start)
        factor, zero = self.header.get("BSCALE", 1), self.header.get("BZERO", 0)
        if self._type.kind == "f" and (factor, zero) == (1, 0):
            return stored.reshape(self.shape)
        values = stored * np.float32(factor) + np.float32(zero)
        if self._type.kind != "f" and "BLANK" in self.header:
            values[stored == self.header.get("BLANK")] = np.nan
        return values.reshape(self.shape)


def hdus_of(stream: BinaryIO) -> list[Hdu] | None:
    """None for a file that is compressed, damaged or otherwise out of the ordinary."""
    size = os.fstat(stream.fileno()).st_size
    content: _Content = (
        stream.read()
        if size <= _MOST_READ
        else mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    )
    if content[:_KEY] != b"SIMPLE  ":
        return None
    try:
        hdus = [Hdu(content, 0)]
        while (start := hdus[-1].end) < size and content[start : start + _KEY] == b"XTENSION":
            hdus.append(Hdu(content, start))
    except ValueError, TypeError, KeyError:
        return None
    return hdus


def _whole_blocks(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK
