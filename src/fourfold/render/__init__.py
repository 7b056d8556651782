"""Result records to text, Markdown, JSON, HTML and figures."""

from __future__ import annotations

from fourfold.stats.results import Results

SUFFIXES = (".html", ".json", ".md", ".csv", ".png", ".svg", ".txt")


def rendered(results: Results, suffix: str) -> bytes:
    """The report in the format that a file ending names."""
    from fourfold.render import exports, markdown, page, plots, terminal

    if suffix in (".png", ".svg"):
        return plots.overview(results, suffix[1:])
    if suffix == ".txt":
        return (terminal.to_text(results, full=True) + "\n").encode()
    write = {
        ".html": page.to_html,
        ".json": exports.to_json,
        ".md": markdown.to_markdown,
        ".csv": exports.to_csv,
    }[suffix]
    return write(results).encode("utf-8", "backslashreplace")
