import functools
import hashlib
from pathlib import Path

__version__ = "0.1.0"


@functools.cache
def fingerprint() -> str:
    """Of the source code, which changes between versions, too."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
