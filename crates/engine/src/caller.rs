//! Who is asking, and what they may see and do.

use std::sync::Arc;

use runward_journal::RunnerAccess;
use runward_machine::Job;
use runward_protocol::{Error, ErrorKind, Result};
use runward_proxy::HostRule;
use serde::{Deserialize, Serialize};

/// What a token may do. The limits count all of its tenant's sessions and unfinished jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rights {
    pub native: bool,
    pub max_sessions: u32,
    pub max_jobs: u32,
}

impl Default for Rights {
    fn default() -> Self {
        Self { native: true, max_sessions: 4096, max_jobs: 4096 }
    }
}

/// Who is asking, which decides what they can see and do.
#[derive(Clone, Debug)]
pub struct Caller {
    /// `None` sees every tenant.
    tenant: Option<String>,
    only_session: Option<String>,
    pub(crate) rights: Rights,
    /// Those that it may open to a session that it makes.
    pub(crate) hosts: Arc<[HostRule]>,
}

impl Caller {
    pub fn owner() -> Self {
        Self {
            tenant: None,
            only_session: None,
            rights: Rights { native: true, max_sessions: u32::MAX, max_jobs: u32::MAX },
            hosts: Arc::default(),
        }
    }

    pub fn tenant(name: &str) -> Self {
        Self {
            tenant: Some(name.to_owned()),
            only_session: None,
            rights: Rights::default(),
            hosts: Arc::default(),
        }
    }

    #[must_use]
    pub fn with_rights(self, rights: Rights, hosts: Arc<[HostRule]>) -> Self {
        Self { rights, hosts, ..self }
    }

    /// The same caller, confined to one session and without the owner's rights.
    #[must_use]
    pub fn narrowed_to(self, session_id: &str) -> Self {
        Self { only_session: Some(session_id.to_owned()), ..self }
    }

    pub fn is_owner(&self) -> bool {
        self.tenant.is_none() && self.only_session.is_none()
    }

    /// `None` for the owner.
    pub fn only_tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    pub(crate) fn only_session(&self) -> Option<&str> {
        self.only_session.as_deref()
    }

    pub(crate) fn may_see(&self, tenant: &str, session_id: &str) -> bool {
        self.only_tenant().is_none_or(|own| own == tenant)
            && self.only_session().is_none_or(|own| own == session_id)
    }

    pub(crate) fn may_use(&self, runner: &RunnerAccess) -> bool {
        match runner {
            RunnerAccess::Everyone => true,
            RunnerAccess::Tenant(tenant) => self.only_tenant().is_none_or(|own| own == tenant),
            RunnerAccess::Pool => false,
        }
    }

    /// Input for somebody else's host program would be as good as running one.
    pub(crate) fn require_input_for(&self, job: &Job) -> Result<()> {
        if job.action == "exec" { Ok(()) } else { self.require_native() }
    }

    pub(crate) fn require_native(&self) -> Result<()> {
        if self.rights.native {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::CapabilityUnavailable,
            "this token may not use host programs",
            "Ask the owner for another.",
        ))
    }

    pub(crate) fn require_whole_tenant(&self, what: &str) -> Result<()> {
        self.only_session()
            .map_or(Ok(()), |_| self.require_owner(&format!("{what} from inside a session")))
    }

    pub fn require_owner(&self, what: &str) -> Result<()> {
        if self.is_owner() {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Forbidden,
            format!("only the owner may {what}"),
            "Use the owner's token.",
        ))
    }
}
