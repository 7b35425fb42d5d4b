//! The state that every request shares.

use std::time::Duration;

use axum::routing::MethodRouter;
use runward_engine::Engine;
use runward_pools::Pools;
use tokio_util::sync::CancellationToken;

use crate::console_address::ConsoleAddress;
use crate::origins::Origins;
use crate::polled_links::PolledLinks;
use crate::tokens::Tokens;

pub struct App {
    pub engine: Engine,
    pub pools: Pools,
    pub polled_links: PolledLinks,
    pub link_silence_limit: Duration,
    pub tokens: Tokens,
    pub origins: Origins,
    pub console_address: ConsoleAddress,
    pub mcp: MethodRouter,
    pub on_demand: bool,
    pub stop_requested: CancellationToken,
}
