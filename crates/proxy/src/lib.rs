//! Fleetward's LLM proxy and MCP proxy.

pub mod sse;
