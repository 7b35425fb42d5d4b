//! Which caller a bearer token stands for.

mod issued;
mod passes;
mod revocation;
mod terms;

use std::collections::HashMap;
use std::path::Path;

use runward_engine::{Caller, DEFAULT_TENANT, RunnerAccess};
use runward_protocol::{OWNER_TOKEN_FILE, random_id};
use sha2::{Digest, Sha256};

pub use self::issued::IssuedTokens;
pub use self::passes::{Pass, Passes};
pub use self::revocation::Revocation;
pub use self::terms::{CreateToken, CreatedToken, Role, TokenInfo, TokenList, check_name};
use crate::ServeError;
use crate::private_file::{self, Durability};

/// Of five random bits each.
const NEW_TOKEN_CHARS: usize = 40;
/// For a token that the user put in the file.
const MIN_TOKEN_CHARS: usize = 16;

type Hash = [u8; 32];

/// What a token lets a request do, and until when.
pub struct Grant {
    pub holder: Holder,
    /// Only a token that the owner has made has one.
    pub revocation: Option<Revocation>,
}

pub enum Holder {
    Caller(Caller),
    Console(Pass),
    Runner { name: String, access: RunnerAccess },
}

/// Only hashes are kept and compared, so the time that a lookup takes says nothing about any token.
pub struct Tokens {
    callers: HashMap<Hash, Caller>,
    pub issued: IssuedTokens,
    pub console: Passes,
}

impl Tokens {
    pub fn load_or_create(state_dir: &Path) -> Result<Self, ServeError> {
        let mut callers = HashMap::new();
        for (file, prefix, caller) in [
            (OWNER_TOKEN_FILE, "rwo_", Caller::owner()),
            ("token", "rwa_", Caller::tenant(DEFAULT_TENANT)),
        ] {
            let path = state_dir.join(file);
            let token = load_or_create(&path, prefix)?;
            if callers.insert(hash(token.as_bytes()), caller).is_some() {
                let problem = "is the same as the owner's token".to_owned();
                return Err(ServeError::Token { path, problem });
            }
        }
        Ok(Self { callers, issued: IssuedTokens::load(state_dir)?, console: Passes::default() })
    }

    pub fn grant(&self, token: &[u8]) -> Option<Grant> {
        let hash = hash(token);
        match self.callers.get(&hash) {
            Some(caller) => {
                Some(Grant { holder: Holder::Caller(caller.clone()), revocation: None })
            }
            None => self.issued.grant(&hash).or_else(|| {
                Some(Grant { holder: Holder::Console(self.console.find(token)?), revocation: None })
            }),
        }
    }
}

fn hash(token: &[u8]) -> Hash {
    Sha256::digest(token).into()
}

fn load_or_create(path: &Path, prefix: &str) -> Result<String, ServeError> {
    let stored = private_file::read(path)?.unwrap_or_default();
    let stored = stored.trim();
    if stored.is_empty() {
        let token = random_id(prefix, NEW_TOKEN_CHARS);
        private_file::replace(path, token.as_bytes(), Durability::Synced)?;
        return Ok(token);
    }
    if stored.len() < MIN_TOKEN_CHARS || !stored.bytes().all(|byte| byte.is_ascii_graphic()) {
        let problem = format!("must hold at least {MIN_TOKEN_CHARS} visible ASCII characters");
        return Err(ServeError::Token { path: path.to_owned(), problem });
    }
    Ok(stored.to_owned())
}
