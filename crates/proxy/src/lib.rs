//! Fleetward's LLM proxy and MCP proxy.

mod json;
pub mod llm;
pub mod mcp;
pub mod sse;
