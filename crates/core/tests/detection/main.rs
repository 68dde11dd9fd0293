//! Detection as a whole: events go through admission, the windows and the gate.

#![cfg(test)]

mod corpus;
