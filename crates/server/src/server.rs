//! The server's life: bind, announce, serve, drain.

use std::sync::Arc;
use std::time::Duration;

use runward_engine::Engine;
use runward_pools::Pools;
use runward_protocol::{SERVER_FILE, ServerFile};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::connection::{Connections, Listener};
use crate::console_address::ConsoleAddress;
use crate::origins::{Origins, PublicUrl};
use crate::polled_links::PolledLinks;
use crate::private_file::{self, Durability};
use crate::tokens::Tokens;
use crate::{ServeError, ServeOptions, handlers, listen, routes};

/// How long MCP calls get to answer before their transport, which may hold endless streams, is cut.
const MCP_DRAIN: Duration = Duration::from_millis(500);
/// How much longer a slow reader or writer may hold up a stop.
const FINAL_DRAIN: Duration = Duration::from_secs(2);

pub struct Server {
    app: Arc<App>,
    listeners: Vec<Listener>,
    url: String,
    idle_exit: Option<Duration>,
    stop_mcp: CancellationToken,
}

impl Server {
    /// Listens, and writes `server.json` last, so that whoever sees it can read the tokens and connect.
    pub async fn bind(engine: Engine, options: ServeOptions) -> Result<Self, ServeError> {
        let state_dir = engine.state_dir();
        let public_url = options.public_url.as_deref().map(PublicUrl::parse).transpose()?;
        let (socket, address) = listen::bind(&options, state_dir).await?;
        let tokens = Tokens::load_or_create(state_dir)?;

        let mut listeners = vec![Listener { socket, tls: options.tls.clone() }];
        let mut plain_address = address;
        let (url, local_url) = if options.tls.is_some() {
            let (socket, local) = listen::bind_loopback()?;
            listeners.push(Listener { socket, tls: None });
            plain_address = local;
            (listen::tls_url(&options.hostname, address), Some(listen::plain_url(local)))
        } else {
            (listen::plain_url(address), None)
        };
        let announcement = ServerFile {
            url: url.clone(),
            pid: std::process::id(),
            local_url,
            config: Some(options.config_path.to_string_lossy().into_owned().into()),
        };
        let announcement = serde_json::to_vec(&announcement).expect("plain data serializes");
        private_file::replace(&state_dir.join(SERVER_FILE), &announcement, Durability::Cached)?;

        let stop_mcp = CancellationToken::new();
        let console_address = ConsoleAddress::new(plain_address, options.public_url.clone());
        let reached_at = options.public_url.unwrap_or_else(|| url.clone());
        let app = Arc::new(App {
            pools: Pools::start(engine.clone(), reached_at),
            polled_links: PolledLinks::default(),
            link_silence_limit: options.link_silence_limit,
            tokens,
            console_address,
            origins: Origins::new(&options.hostname, address, public_url, options.tls),
            mcp: handlers::mcp::service(engine.clone(), stop_mcp.clone()),
            on_demand: options.on_demand,
            stop_requested: CancellationToken::new(),
            engine,
        });
        Ok(Self { app, listeners, url, idle_exit: options.idle_exit, stop_mcp })
    }

    /// Where a client on this machine reaches the server.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Serves until `stop` resolves, the owner asks for a shutdown, or the idle period has passed.
    pub async fn run(self, stop: impl Future<Output = ()> + Send) {
        let Self { app, listeners, idle_exit, stop_mcp, .. } = self;
        let engine = &app.engine;
        let idle = async {
            match idle_exit {
                Some(period) => engine.idle_for(period).await,
                None => std::future::pending().await,
            }
        };
        let mut connections = Connections::new(routes::router(&app));
        let reason = tokio::select! {
            never = connections.accept(listeners) => match never {},
            () = stop => "signal",
            () = app.stop_requested.cancelled() => "request",
            () = idle => "idle",
        };
        tracing::info!(reason, "stopping");

        engine.begin_shutdown();
        app.stop_requested.cancel();
        let _ = timeout(MCP_DRAIN, connections.drain()).await;
        stop_mcp.cancel();
        if timeout(FINAL_DRAIN, connections.drain()).await.is_err() {
            tracing::warn!("cutting off connections that did not finish in time");
            connections.abort().await;
        }
        app.pools.close().await;
        engine.close().await;
        if let Err(error) = std::fs::remove_file(engine.state_dir().join(SERVER_FILE)) {
            tracing::warn!(%error, "cannot remove {SERVER_FILE}");
        }
    }
}
