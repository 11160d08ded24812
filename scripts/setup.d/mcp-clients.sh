# shellcheck shell=bash
# The official MCP clients and the conformance suite, which needs a newer Node than Debian has.
# shellcheck disable=SC2154 # common.sh sets $tools.

if ! node -e 'process.exit(parseInt(process.versions.node) >= 24 ? 0 : 1)' 2>/dev/null; then
  conda_env node nodejs=24
  export PATH=$tools/node/bin:$PATH
fi

mcp_clients=crates/sqlgate/tests/clients
if ! cmp -s "$mcp_clients/package-lock.json" "$mcp_clients/node_modules/.installed"; then
  say "Installing the MCP clients"
  npm ci --prefix "$mcp_clients" --ignore-scripts --no-audit --no-fund --loglevel=error >&2
  cp "$mcp_clients/package-lock.json" "$mcp_clients/node_modules/.installed"
fi

python_env mcp mcp==2.4.1 mypy
export SQLGATE_TEST_MCP_PYTHON=$tools/mcp/bin/python
