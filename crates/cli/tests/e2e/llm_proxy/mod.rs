//! The LLM proxy, between a client and a provider that each test plays itself, on loopback.
//! `tests/integrations` tries it with the providers' own clients.

mod conversations;
mod enforcement;
mod passage;
mod rig;
mod spend;
