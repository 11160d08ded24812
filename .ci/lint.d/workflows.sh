# shellcheck shell=bash disable=SC2154 # scripts/common.sh sets tools
conda_env actionlint actionlint
"$tools/actionlint/bin/actionlint" .github/workflows/*.yml
