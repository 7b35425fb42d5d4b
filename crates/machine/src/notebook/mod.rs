//! Notebook cells. A kernel is the background process of a job, and a cell is a small client of it, so both have all
//! that jobs have: the sandbox, limits, timeouts, and a life beyond the server's.

pub mod kernel;
pub mod program;
