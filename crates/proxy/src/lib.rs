//! Fleetward's LLM proxy and MCP proxy.
