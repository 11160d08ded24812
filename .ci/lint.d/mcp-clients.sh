# shellcheck shell=bash
# Lints and type-checks the programs that drive the official MCP clients.

# shellcheck source=scripts/setup.d/mcp-clients.sh
source scripts/setup.d/mcp-clients.sh
(
  cd "$mcp_clients" || exit
  node_modules/.bin/biome ci
  node_modules/.bin/tsc
  "$SQLGATE_TEST_MCP_PYTHON" -m mypy --strict --cache-dir=/dev/null client.py
)
