"""The manual's pages, and the commands in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
ON_A_CLUSTER = ("deployment.md", "operations.md")
_DEPLOYS = re.compile(r"(^|[&;|] )(sudo |docker(-compose)? |helm |kubectl |buildah |make (up|down|image)\b)")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[name].read_text(), re.DOTALL)


def commands(name):
    return [line for block in blocks(name, "sh") for line in block.replace("\\\n", "").splitlines()]


def deployment_commands():
    """Those in a sentence or a table too, on any page."""
    found = [line for name in ON_A_CLUSTER for line in commands(name)]
    for page in PAGES.values():
        text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        found += filter(_DEPLOYS.search, re.findall(r"`([^`\n]+)`", text))
    return list(dict.fromkeys(found))
