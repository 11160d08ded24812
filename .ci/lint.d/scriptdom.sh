# shellcheck shell=bash disable=SC2154
# Type-checks the script that drives ScriptDom.

python_env scriptdom-types mypy pythonnet==3.0.5
"$tools/scriptdom-types/bin/mypy" --strict --follow-untyped-imports --cache-dir /dev/null crates/sqlgate-scriptdom/src/parse.py
