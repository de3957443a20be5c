"""Sphinx settings. The source folder is the repository, so links work there and here alike."""

import re
from pathlib import Path

import graphcvx

ROOT = Path(__file__).parent.parent

project, author, release = "graphcvx", "The graphcvx developers", graphcvx.__version__
copyright = author
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "docs/index"
include_patterns = [
    "CHANGELOG.md",
    "docs/**.md",
    "notebooks/*.ipynb",
    "notebooks/README.md",
    "problems/README.md",
]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes = False  # quoted words in docstrings are values to type
nb_execution_mode = "off"  # the tests run the notebooks, which are stored with their outputs

add_module_names = False
autodoc_default_options = {"members": True}
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_param = False  # types are prose, not names to look up
toc_object_entries_show_parents = "hide"

html_theme, html_title = "furo", "graphcvx"
html_static_path, html_css_files = ["static"], ["manual.css"]
html_copy_source = False


def contents(index):
    """Make the sidebar from the index page: a group for each heading above a table of pages."""
    trees = []
    for section in index.split("\n## ")[1:]:
        pages = re.findall(r"^\| \[(.*?)\]\((.*?)\)", section, re.M)
        entries = "".join(f"{title} <{page}>\n" for title, page in pages)
        trees.append(tree(entries, f":caption: {section.splitlines()[0]}\n") if pages else "")
    return "".join(trees)


def tree(entries, options=""):
    return f"\n```{{toctree}}\n:hidden:\n{options}\n{entries}```\n"


def catalogue():
    """Show each script of problems/ in full."""
    return "".join(
        f"\n## `{script.stem}`\n\n```{{literalinclude}} {script.name}\n```\n"
        for script in sorted(ROOT.glob("problems/*.py"))
    )


def complete_page(app, name, source):
    """Add what only the built manual can show, so that the files stay plain Markdown."""
    source[0] = re.sub(r"\]\((\.\./(?:problems|notebooks))/?\)", r"](\1/README.md)", source[0])
    if name == root_doc:
        source[0] += contents(source[0])
    elif name == "problems/README":
        source[0] += catalogue()
    elif name in ("notebooks/README", "docs/api/README"):
        pages = re.findall(r"^\| \[.*?\]\((.*?)\)", source[0], re.M)
        source[0] += tree("".join(f"{page}\n" for page in pages))


def add_front_door(app, error):
    if error is None:
        redirect = f'<meta http-equiv="refresh" content="0; url={root_doc}.html">'
        (Path(app.outdir) / "index.html").write_text(redirect)


def setup(app):
    app.connect("source-read", complete_page)
    app.connect("build-finished", add_front_door)
