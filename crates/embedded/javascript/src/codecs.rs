//! Host functions for UTF-8, URLs, hashes and random bytes.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use rquickjs::{Ctx, Function, Object, Result};
use sha2::Digest;
use url::{Url, quirks};

use crate::bytes::Bytes;
use crate::state::{State, define};

pub fn install<'js>(host: &Object<'js>, state: &Rc<State>) -> Result<()> {
    define!(host, state, {
        encode(text: Bytes) => Ok(text),
        decode(bytes: Bytes) => Ok(bytes.into_text()),
        isUtf8(bytes: Bytes) => Ok(str::from_utf8(&bytes.0).is_ok()),
        random(length: u32) => random(length),
        parseUrl(input: String, base: Option<String>) => Ok(parse_url(&input, base)),
        changeUrl(href: String, part: String, value: String) => Ok(change_url(&href, &part, &value)),
    });
    host.set("hasher", Function::new(host.ctx().clone(), hasher)?)
}

fn random(length: u32) -> io::Result<Bytes> {
    let mut bytes = vec![0; length as usize];
    getrandom::fill(&mut bytes).map_err(|_| io::ErrorKind::Other)?;
    Ok(Bytes(bytes))
}

/// A function that takes more data, or gives the digest when passed `null`.
fn hasher(ctx: Ctx<'_>, algorithm: String) -> Result<Option<Function<'_>>> {
    fn of<D: Digest + Clone + 'static>(ctx: Ctx<'_>) -> Result<Option<Function<'_>>> {
        let digest = RefCell::new(D::new());
        let step = move |data: Option<Bytes>| match data {
            Some(data) => {
                digest.borrow_mut().update(data.0);
                None
            }
            None => Some(Bytes(digest.borrow().clone().finalize().to_vec())),
        };
        Function::new(ctx, step).map(Some)
    }
    match algorithm.as_str() {
        "md5" => of::<md5::Md5>(ctx),
        "sha1" => of::<sha1::Sha1>(ctx),
        "sha224" => of::<sha2::Sha224>(ctx),
        "sha256" => of::<sha2::Sha256>(ctx),
        "sha384" => of::<sha2::Sha384>(ctx),
        "sha512" => of::<sha2::Sha512>(ctx),
        _ => Ok(None),
    }
}

fn parse_url(input: &str, base: Option<String>) -> Option<Vec<String>> {
    let base = base.as_deref().map(Url::parse).transpose().ok()?;
    Url::options().base_url(base.as_ref()).parse(input).ok().map(|url| parts(&url))
}

fn change_url(href: &str, part: &str, value: &str) -> Option<Vec<String>> {
    let mut url = Url::parse(href).ok()?;
    // By the standard, a value that does not fit leaves the URL as it was.
    match part {
        "protocol" => quirks::set_protocol(&mut url, value).ok()?,
        "username" => quirks::set_username(&mut url, value).ok()?,
        "password" => quirks::set_password(&mut url, value).ok()?,
        "host" => quirks::set_host(&mut url, value).ok()?,
        "hostname" => quirks::set_hostname(&mut url, value).ok()?,
        "port" => quirks::set_port(&mut url, value).ok()?,
        "pathname" => quirks::set_pathname(&mut url, value),
        "search" => quirks::set_search(&mut url, value),
        "hash" => quirks::set_hash(&mut url, value),
        _ => return None,
    }
    Some(parts(&url))
}

/// In the order of `PARTS` in `lib/url.js`.
fn parts(url: &Url) -> Vec<String> {
    use quirks::{hash, host, hostname, password, pathname, port, protocol, search, username};
    let rest = [protocol, username, password, host, hostname, port, pathname, search, hash];
    [url.to_string(), quirks::origin(url)]
        .into_iter()
        .chain(rest.map(|part| part(url).to_owned()))
        .collect()
}
