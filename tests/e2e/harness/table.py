"""The rows of docs/compatibility.md."""

import collections
import functools
import re

from harness.programs import ROOT

Row = collections.namedtuple("Row", "name releases status note")


@functools.cache
def sections():
    """From each (chapter, section) to its rows."""
    found = collections.defaultdict(list)
    chapter = section = ""
    for line in (ROOT / "docs/compatibility.md").read_text().splitlines():
        if line.startswith("## "):
            chapter, section = line.removeprefix("## "), ""
        elif line.startswith("### "):
            section = line.removeprefix("### ")
        elif row := re.fullmatch(r"\| `([^`]+)` \| ([^|]+) \| (\w+) \|(.*)\|", line):
            found[chapter, section].append(Row(*(cell.strip() for cell in row.groups())))
    return dict(found)


def rows(chapter):
    return [row for (title, _), part in sections().items() if title == chapter for row in part]


def field_sections():
    """From the messages that a section's heading names to its rows."""
    return {
        tuple(re.findall(r"`(\w+)`", section)): part
        for (chapter, section), part in sections().items()
        if chapter.startswith("Fields of")
    }
