//! The actions as MCP tools.
