//! Every test that drives the real binary. They share one test binary, to keep builds quick.
#![cfg(unix)]

#[cfg_attr(target_os = "macos", allow(dead_code, unused_imports))]
mod harness;
#[cfg(target_os = "macos")]
mod seatbelt;

// These find their processes in `/proc`.
#[cfg(target_os = "linux")]
mod agents;
#[cfg(target_os = "linux")]
mod changes;
#[cfg(target_os = "linux")]
mod cli;
#[cfg(target_os = "linux")]
mod console;
#[cfg(target_os = "linux")]
mod docs;
#[cfg(target_os = "linux")]
mod embedded;
#[cfg(target_os = "linux")]
mod faults;
#[cfg(target_os = "linux")]
mod http;
#[cfg(target_os = "linux")]
mod jobs;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod libraries;
#[cfg(target_os = "linux")]
mod mcp;
#[cfg(target_os = "linux")]
mod metrics;
#[cfg(target_os = "linux")]
mod openapi;
#[cfg(target_os = "linux")]
mod origins;
#[cfg(target_os = "linux")]
mod pools;
#[cfg(target_os = "linux")]
mod repository;
#[cfg(target_os = "linux")]
mod runners;
#[cfg(target_os = "linux")]
mod sandbox;
#[cfg(target_os = "linux")]
mod ssh;
#[cfg(target_os = "linux")]
mod upgrade;
#[cfg(target_os = "linux")]
mod windows;
