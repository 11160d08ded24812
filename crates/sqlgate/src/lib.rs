//! An MCP server that lets AI agents use a real database without trusting their SQL.
