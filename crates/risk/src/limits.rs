//! Bounds on the work for one call. Past any of them the call is unparsed.

/// Bytes in one script, query or piece of code.
pub const TEXT_BYTES: usize = 1 << 20;
/// Levels of nesting: of shell syntax, of one language inside another, and of JSON.
pub const DEPTH: usize = 32;
/// Work for one call, in bytes read or produced. It stops loops and variables that multiply a short text.
pub const WORK: usize = 4 << 20;
/// The work charged for one command, path, statement or phrase, beyond its bytes.
pub const STEP: usize = 512;
/// Commands, words and expansions in the syntax tree of one script.
pub const NODES: usize = 20_000;
/// Variables in one script.
pub const VARIABLES: usize = 256;
/// Bytes in a path.
pub const PATH_BYTES: usize = 1024;
/// Bytes in one SQL text, which costs more per byte than the others.
pub const SQL_BYTES: usize = 256 << 10;
/// Tokens in a statement that needs a syntax tree, which is dropped recursively.
pub const SQL_TOKENS: usize = 4096;
/// Levels of parentheses in such a statement.
pub const SQL_DEPTH: usize = 12;
