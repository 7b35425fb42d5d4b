//! A runner's request, and who may join as which runner.

use std::sync::Arc;

use axum::body::Body;
use bytes::Bytes;
use http::request::Parts;
use runward_engine::{LinkEnd, RunnerAccess, RunnerHello};
use runward_protocol::{Error, ErrorKind, Result};

use crate::app::App;
use crate::call::{header_text, read_body};
use crate::failure::quoted;
use crate::link::{INSTANCE_HEADER, MAX_BODY_BYTES, NAME_HEADER};
use crate::tokens::{Grant, Holder, Revocation};

/// A request whose token is that of the runner that it names.
pub struct RunnerCall {
    pub runner: Runner,
    pub parts: Parts,
    body: Body,
}

#[derive(Clone)]
pub struct Runner {
    pub app: Arc<App>,
    pub name: String,
    instance: String,
    access: RunnerAccess,
    revocation: Option<Revocation>,
}

impl RunnerCall {
    pub fn admit(app: &Arc<App>, token: &[u8], parts: Parts, body: Body) -> Result<Self> {
        let header = |name| Ok::<_, Error>(header_text(&parts.headers, name)?.unwrap_or_default());
        let (name, instance) = (header(NAME_HEADER)?, header(INSTANCE_HEADER)?);
        let refusal = |kind, message: String| {
            Error::new(kind, message, "Make one with `runward token create NAME --runner`.")
        };
        let (access, revocation) = match app.tokens.grant(token) {
            Some(Grant { holder: Holder::Runner { name: own, access }, revocation })
                if own == name =>
            {
                (access, revocation)
            }
            Some(_) => {
                let message = format!("the token is not that of runner {}", quoted(name));
                return Err(refusal(ErrorKind::Forbidden, message));
            }
            None if app.pools.admits(token, name, instance) => (RunnerAccess::Pool, None),
            None => {
                let message = "the token is not one of this server's, or was revoked".into();
                return Err(refusal(ErrorKind::Unauthenticated, message));
            }
        };
        let (app, name, instance) = (Arc::clone(app), name.to_owned(), instance.to_owned());
        Ok(Self { runner: Runner { app, name, instance, access, revocation }, parts, body })
    }

    pub fn header(&self, name: &str) -> Result<&str> {
        header_text(&self.parts.headers, name)?
            .ok_or_else(|| Error::invalid(name, "the header is missing"))
    }

    pub async fn bytes(&mut self) -> Result<Bytes> {
        read_body(std::mem::take(&mut self.body), MAX_BODY_BYTES, || {
            let message = format!("a batch is over the limit of {MAX_BODY_BYTES} bytes");
            Error::too_large(message, "Send less at once.")
        })
        .await
    }
}

impl Runner {
    pub fn join(&self, hello: serde_json::Value) -> Result<LinkEnd> {
        let hello: RunnerHello = serde_json::from_value(hello).map_err(|error| {
            Error::new(
                ErrorKind::CapabilityUnavailable,
                format!("cannot understand the runner's hello: {error}"),
                "Run the same version of runward on both machines.",
            )
        })?;
        // A pool's token was bound to the one in the header.
        if hello.instance != self.instance {
            return Err(Error::invalid(INSTANCE_HEADER, "differs from the hello's"));
        }
        self.app.engine.accept_runner(&self.name, self.access.clone(), hello)
    }

    /// Also ends a link that was admitted before the token went, and joined after.
    pub async fn revoked(&self) {
        match &self.revocation {
            Some(revocation) => revocation.happened().await,
            None => std::future::pending().await,
        }
    }
}
