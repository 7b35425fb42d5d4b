use runward_protocol::{Error, ErrorKind, Result};

/// The tenant of the `token` file and of session `default`.
pub const DEFAULT_TENANT: &str = "default";

/// Who is asking, which decides what they can see and do.
#[derive(Clone, Debug)]
pub struct Caller {
    /// `None` sees every tenant.
    tenant: Option<String>,
    only_session: Option<String>,
}

impl Caller {
    pub fn owner() -> Self {
        Self { tenant: None, only_session: None }
    }

    pub fn tenant(name: &str) -> Self {
        Self { tenant: Some(name.to_owned()), only_session: None }
    }

    /// The same caller, confined to one session and without the owner's rights.
    #[must_use]
    pub fn narrowed_to(self, session_id: &str) -> Self {
        Self { only_session: Some(session_id.to_owned()), ..self }
    }

    pub fn is_owner(&self) -> bool {
        self.tenant.is_none() && self.only_session.is_none()
    }

    pub(crate) fn only_tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    pub(crate) fn only_session(&self) -> Option<&str> {
        self.only_session.as_deref()
    }

    pub(crate) fn may_see(&self, tenant: &str, session_id: &str) -> bool {
        self.only_tenant().is_none_or(|own| own == tenant)
            && self.only_session().is_none_or(|own| own == session_id)
    }

    pub(crate) fn require_owner(&self, what: &str) -> Result<()> {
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
