//! Fleetward's LLM proxy and MCP proxy.

pub mod llm;
pub mod mcp;
pub mod sse;
