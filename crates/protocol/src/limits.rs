//! Defaults and bounds that callers can rely on.

pub const MAX_BODY_BYTES: usize = 32 << 20;

pub const DEFAULT_TIMEOUT_SECS: f64 = 600.0;
pub const MAX_TIMEOUT_SECS: f64 = 7.0 * 24.0 * 3600.0;

pub const DEFAULT_WAIT_SECS: f64 = 25.0;
/// Shorter than other waits, because many programs answer a line of input with silence.
pub const DEFAULT_INPUT_WAIT_SECS: f64 = 5.0;
pub const MAX_WAIT_SECS: f64 = 300.0;
/// Many MCP clients give up on a call after a minute.
pub const MCP_WAIT_SECS: f64 = 50.0;

pub const HTTP_OUTPUT_BYTES: u64 = 1 << 20;
pub const MCP_OUTPUT_BYTES: u64 = 16 << 10;
pub const MAX_OUTPUT_BYTES: u64 = 64 << 20;

pub const MAX_OBSERVED_JOBS: usize = 8;
pub const MAX_QUEUED_JOBS: usize = 1024;

pub const DEFAULT_PAGE_JOBS: u32 = 50;
pub const MAX_PAGE_JOBS: u32 = 1000;

/// For idempotency keys, shell ids and tenant names.
pub const MAX_NAME_BYTES: usize = 256;
pub const MAX_PATTERN_BYTES: usize = 4096;

/// Linux refuses to start a program with a longer argument or `NAME=value` entry.
pub const MAX_EXEC_STRING_BYTES: usize = (128 << 10) - 1;
/// Half of what Linux usually allows for environment and arguments together.
pub const MAX_SESSION_ENV_BYTES: usize = 1 << 20;
