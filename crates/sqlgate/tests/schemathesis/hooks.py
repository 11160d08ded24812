"""Steers generated requests to the test's own database and key.

Random names would be refused before they reach much code, and a random URL must never be connected to.
"""

from typing import Any

import schemathesis

KNOWN = {"database": "shop", "key": "sample", "url": "sqlite:shop.db", "write_url": "sqlite:shop.db"}


@schemathesis.hook
def before_call(context: object, case: "schemathesis.Case[Any]", kwargs: object) -> None:
    """Replaces the fields of a body that name something."""
    if isinstance(case.body, dict):
        case.body.update({name: value for name, value in KNOWN.items() if isinstance(case.body.get(name), str)})
        case.body.pop("ca_file", None)
