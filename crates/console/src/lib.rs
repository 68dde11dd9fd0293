//! Fleetward's web console.
