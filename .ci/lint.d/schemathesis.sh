# shellcheck shell=bash
# Type-checks the hooks that Schemathesis runs with.

# shellcheck source=scripts/setup.d/schemathesis.sh
source scripts/setup.d/schemathesis.sh
"${SQLGATE_TEST_SCHEMATHESIS%/*}/mypy" --strict --cache-dir=/dev/null crates/sqlgate/tests/schemathesis/hooks.py
