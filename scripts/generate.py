"""`make docs`: renew the schema, the README's picture, and the manual between `<!-- NAME -->` and `<!-- /NAME -->`."""

import re
from collections.abc import Callable
from pathlib import Path

from pools.spec.schema import stack_schema
from scripts import changes_page, dra_page, keys_page, readme_page, rules_page

ROOT = Path(__file__).parent.parent
PARTS: dict[str, dict[str, Callable[[], str]]] = {
    "README.md": {"refusal": readme_page.refusal},
    "docs/changes.md": {"fields": changes_page.fields},
    "docs/dra.md": {"support": dra_page.support, "settings": dra_page.settings},
    "docs/rules.md": {"rules": rules_page.reference},
    "docs/stack-file.md": {"kinds": keys_page.kinds, "keys": keys_page.keys},
}


def generated() -> dict[str, str]:
    """Each file as it should be."""
    files = {"stack.schema.json": stack_schema(), readme_page.PICTURE: readme_page.picture()}
    for name, parts in PARTS.items():
        text = (ROOT / name).read_text(encoding="utf-8")
        for marker, make in parts.items():
            before, after = re.split(
                rf"(?<=<!-- {marker} -->).*(?=<!-- /{marker} -->)", text, flags=re.DOTALL
            )
            text = f"{before}\n{make()}\n{after}"
        files[name] = text
    return files


if __name__ == "__main__":
    for name, text in generated().items():
        (ROOT / name).write_text(text, encoding="utf-8")
