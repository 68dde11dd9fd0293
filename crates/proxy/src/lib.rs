//! Fleetward's LLM proxy and MCP proxy.

pub mod mcp;
pub mod sse;
