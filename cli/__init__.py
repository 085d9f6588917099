"""The `freeform` command: parse, call the library, print."""
