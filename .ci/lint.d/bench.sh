# shellcheck shell=bash disable=SC2154 # scripts/common.sh sets tools
python_env mypy mypy
"$tools/mypy/bin/mypy" --strict --cache-dir=/dev/null bench
