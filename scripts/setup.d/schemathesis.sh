# shellcheck shell=bash
# Schemathesis, which tests the Admin API against its OpenAPI document.
# shellcheck disable=SC2154 # common.sh sets $tools.

python_env schemathesis schemathesis==4.32.5 mypy
export SQLGATE_TEST_SCHEMATHESIS=$tools/schemathesis/bin/schemathesis
