"""The manual's site: sphinx-build -W docs build/site

Pages are plain Markdown that reads well in the repository. What only the site needs is added here:
the sidebar, from the lists in index.md; the docstrings, to api.md; and a page for each Markdown
file and each folder outside docs/ that a link can lead to.
"""

import dataclasses
import inspect
import os
import re
import shutil
from importlib import import_module
from pathlib import Path

from docutils import nodes
from pydantic.fields import FieldInfo
from sphinx.util import logging

import freeform
from freeform.schema import Record

project = "freeform"
author = "The freeform developers"
copyright = author
release = freeform.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_enable_extensions = ["html_image"]
myst_heading_anchors = 4
default_role = "literal"
smartquotes = False
highlight_language = "text"
autodoc_default_options = {
    "members": True,
    "undoc-members": True,
    "member-order": "bysource",
    "exclude-members": "key_advice",
}
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"freeform {release}"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_copy_source = False

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
MIRROR = DOCS / "_repository"
COPIED = [ROOT / name for name in ("README.md", "CHANGELOG.md", "benchmarks/README.md")]
MODULES = ["freeform", "freeform.challenge", "freeform.plot", "freeform.sampling"]
LINK = re.compile(r'(\]\(|<img src=")(?!\w+:|#)([^)"#\s]+)')


def on_site(path):
    """The source of the page that shows a path of the repository; other files are downloads."""
    if path / "README.md" in COPIED:
        path /= "README.md"
    if path in COPIED:
        return MIRROR / path.relative_to(ROOT)
    if path == DOCS:
        return DOCS / "index.md"
    return MIRROR / path.relative_to(ROOT) / "index.md" if path.is_dir() else path


def relink(text, folder, new_folder):
    def moved(link):
        target = on_site((folder / link[2]).resolve())
        return link[1] + Path(os.path.relpath(target, new_folder)).as_posix()

    # MyST takes up images only from a block that holds nothing else.
    return LINK.sub(moved, re.sub(r"(?m)^</?p>\n", "", text))


def toctree(pages, caption=""):
    options = ":hidden:\n" + (f":caption: {caption}\n" if caption else "")
    return "\n```{toctree}\n" + options + "\n" + "\n".join(pages) + "\n```\n"


def listing(folder):
    """A folder's page. Results that were left in it by a run are not shown."""
    left = {".nc", ".png", ".html"}
    paths = sorted(folder.iterdir(), key=lambda path: (path.is_file(), path.name))
    paths = [path for path in paths if path.suffix not in left and path.name[0] not in "._"]
    rows = "".join(f"- [{path.name}{'/' * path.is_dir()}]({path.name})\n" for path in paths)
    return f"# {folder.relative_to(ROOT).as_posix()}/\n\n{rows}"


def mirror(app):
    shutil.rmtree(MIRROR, ignore_errors=True)
    folders = [ROOT / "examples", *filter(Path.is_dir, (ROOT / "examples").rglob("*"))]
    texts = {path: (path.parent, path.read_text(encoding="utf-8")) for path in COPIED}
    texts |= {folder: (folder, listing(folder)) for folder in folders}
    for path, (folder, text) in texts.items():
        page = on_site(path)
        page.parent.mkdir(parents=True, exist_ok=True)
        text = "---\norphan: true\n---\n" + relink(text, folder, page.parent)
        page.write_text(text, encoding="utf-8")


def sidebar(index):
    """Each section of the index that lists pages is a group."""
    for section in index.split("\n## ")[1:]:
        if links := re.findall(r"(?m)^- \[(.+?)\]\((.+?)\)", section):
            yield toctree([f"{title} <{page}>" for title, page in links], section.split("\n")[0])


def arguments(kind):
    """A record's fields, in place of the *args and **kwargs that it validates."""
    if not issubclass(kind, Record):
        return ""
    return f"({', '.join(field.name for field in dataclasses.fields(kind))})"


def docstrings():
    for name in MODULES:
        module = import_module(name)
        public = {key: getattr(module, key) for key in module.__all__}
        yield f"\n## `{name}`\n\n{inspect.getdoc(module)}\n\n```{{eval-rst}}\n"
        yield f".. currentmodule:: {name}\n\n"
        for key, value in public.items():
            if callable(value) and not inspect.isclass(value):
                yield f".. autofunction:: {key}\n"
        for key, value in public.items():
            if inspect.isclass(value):
                kind = "exception" if issubclass(value, Exception) else "class"
                yield f".. auto{kind}:: {key}{arguments(value)}\n"
        for key, value in public.items():
            if isinstance(value, tuple):
                yield f".. data:: {key}\n\n   ``{value}``\n\n"
        yield "```\n"


def complete(app, name, source):
    if (DOCS / name).is_relative_to(MIRROR):
        return
    source[0] = relink(source[0], DOCS, DOCS)
    if name == "index":
        source[0] += "".join(sidebar(source[0]))
    if name == "api":
        source[0] += "".join(docstrings())


def as_plain_text(app, what, name, thing, options, lines):
    """Docstrings mark up only `code`, so bars and stars elsewhere are mathematics."""
    lines[:] = [re.sub(r"(`.*?`)|[|*]", lambda m: m[1] or "\\" + m[0], line) for line in lines]


def refuse_html(app, tree):
    """Raw HTML goes unchecked, and a word in angle brackets vanishes."""
    for node in tree.findall(nodes.raw):
        logging.getLogger(__name__).warning("raw HTML: %s", node.astext(), location=node)


def is_hidden(app, what, name, thing, skip, options):
    """A default that pydantic makes on demand has no value to show."""
    return isinstance(thing, FieldInfo) or None


def setup(app):
    app.connect("autodoc-skip-member", is_hidden)
    app.connect("doctree-read", refuse_html)
    app.connect("autodoc-process-docstring", as_plain_text)
    app.connect("builder-inited", mirror)
    app.connect("source-read", complete)
