"""Run the lessons and store their outputs, kept small: python notebooks/refresh.py [FILE ...]"""

import base64
import io
import os
import re
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

LESSONS = sorted(Path(__file__).parent.glob("*.ipynb"))
WIDGET = "application/vnd.jupyter.widget-view+json"


def executed(path):
    """Return the notebook after running it in a fresh kernel."""
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(
        notebook, timeout=300, record_timing=False, store_widget_state=False, coalesce_streams=True
    )
    return client.execute(env={k: v for k, v in os.environ.items() if k != "MPLBACKEND"})


def with_palette(encoded):
    """Return a base64 PNG in 256 colours, at about a third of the size."""
    image, buffer = Image.open(io.BytesIO(base64.b64decode(encoded))), io.BytesIO()
    image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(
        buffer, "png", optimize=True
    )
    return base64.b64encode(buffer.getvalue()).decode()


def shrink(data):
    if WIDGET in data:
        data.clear()
        data["text/plain"] = "Run the notebook to see the slider here."
    if "image/png" in data:
        data["image/png"] = with_palette(data["image/png"])
    if "text/html" in data:
        pattern = r'(?<=data:image/png;base64,)[^"]+'
        data["text/html"] = re.sub(pattern, lambda m: with_palette(m[0]), data["text/html"])


if __name__ == "__main__":
    for path in sys.argv[1:] or LESSONS:
        notebook = executed(path)
        for cell in notebook.cells:
            if "outputs" in cell:  # without progress bars, whose times differ from run to run
                cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
                for output in cell.outputs:
                    shrink(output.get("data", {}))
        nbformat.write(notebook, path)
