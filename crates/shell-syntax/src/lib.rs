//! A parser for bash's grammar: bytes in, a syntax tree out. Nothing is expanded or run.
//!
//! There are two ways in:
//!
//! - [`Parser`] is for running a script. Like bash, it gives one line at a time and stops at the
//!   first error. The embedded shell uses it.
//! - [`TolerantParser`] is for inspecting text that another shell will run. It reads on after an
//!   error, and keeps each tree within a size that the caller gives. The policy uses it.
//!
//! Both are one recursive-descent parser with no separate lexer, because what a byte means in bash
//! depends on the construct around it. Nesting and backtracking are limited, so any input takes
//! bounded stack and linear time.
//!
//! ```
//! use runward_shell_syntax::{Argument, Kind, Parser, plain};
//!
//! let mut parser = Parser::new(b"git status | head -3\necho next");
//! let line = parser.next_line()?.expect("there is a first line");
//! let [git, _head] = &line[0].first.commands[..] else { panic!("two stages") };
//! let Kind::Simple { arguments, .. } = &git.kind else { panic!("a simple command") };
//! let Argument::Word(name) = &arguments[0] else { panic!("a word") };
//! assert_eq!(plain(name), Some(&b"git"[..]));
//! # Ok::<(), runward_shell_syntax::SyntaxError>(())
//! ```

mod commands;
mod compound;
pub mod escapes;
mod here_documents;
mod limits;
mod parameters;
mod scanner;
mod tolerant;
mod tree;
mod words;

pub use compound::{BINARY_TESTS, unary_test};
pub use scanner::{Parser, Settings, SyntaxError, is_name};
pub use tolerant::{Parsed, TolerantParser};
pub use tree::*;

/// Shell data need not be text.
type Bytes = Vec<u8>;

type Result<T> = std::result::Result<T, SyntaxError>;
