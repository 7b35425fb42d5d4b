//! The configured secrets, and who gets which.

use std::collections::HashMap;
use std::sync::Arc;

use runward_config::Config;
use runward_output::Secrets;
use runward_protocol::{Error, Result};

/// A shorter value would be masked all over ordinary output.
pub const MIN_SECRET_BYTES: usize = 6;

/// Each tenant's secrets.
pub struct Vault {
    by_tenant: HashMap<String, Arc<Secrets>>,
    none: Arc<Secrets>,
}

impl Vault {
    /// A secret that cannot be had is left out, with a notice: the server may have been started from another shell.
    pub fn read(config: &Config, notices: &mut Vec<String>) -> Self {
        let mut granted: HashMap<String, Vec<(String, String)>> = HashMap::new();
        for (name, secret) in &config.secrets {
            let source = &secret.from_env;
            match std::env::var(source) {
                Ok(value) if value.trim().len() >= MIN_SECRET_BYTES => {
                    for tenant in &secret.tenants {
                        granted
                            .entry(tenant.clone())
                            .or_default()
                            .push((name.0.clone(), value.clone()));
                    }
                }
                Ok(_) => notices.push(format!(
                    "secret {} is not granted: {source} is under {MIN_SECRET_BYTES} bytes, \
                     too short to mask",
                    name.0
                )),
                Err(error) => {
                    notices.push(format!("secret {} is not granted: {source}: {error}", name.0))
                }
            }
        }
        Self {
            by_tenant: granted
                .into_iter()
                .map(|(tenant, named)| (tenant, Arc::new(named.into())))
                .collect(),
            none: Arc::default(),
        }
    }

    /// The secrets of each tenant that has any.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Secrets>> {
        self.by_tenant.values()
    }

    pub fn of(&self, tenant: &str) -> Arc<Secrets> {
        Arc::clone(self.by_tenant.get(tenant).unwrap_or(&self.none))
    }
}

/// A session's environment is stored, so it cannot take one.
pub fn refuse_in_env(secrets: &Secrets, env: &runward_protocol::EnvChanges) -> Result<()> {
    match env.0.iter().find(|(name, value)| {
        secrets.appear_in(name) || value.iter().any(|value| secrets.appear_in(value))
    }) {
        Some((name, _)) => Err(Error::invalid(
            &secrets.mask(name),
            "holds a secret, which cannot be stored; give it in a job's `env`",
        )),
        None => Ok(()),
    }
}
