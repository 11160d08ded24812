# shellcheck shell=bash
# Lints the console's style sheets and script, and type-checks the script.

# shellcheck source=scripts/setup.d/mcp-clients.sh
source scripts/setup.d/mcp-clients.sh
(
  bin=$PWD/$mcp_clients/node_modules/.bin
  cd crates/sqlgate/src/console/assets || exit
  "$bin/biome" ci --error-on-warnings
  "$bin/tsc"
)
