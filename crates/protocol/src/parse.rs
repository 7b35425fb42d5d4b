//! Turns loose JSON into checked types, with errors that name the field.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::limits::{MAX_EXEC_STRING_BYTES, MAX_NAME_BYTES, MAX_OUTPUT_BYTES, MAX_WAIT_SECS};
use crate::{Error, ErrorKind, OutputMode, Result};

/// A request body.
pub trait Fields: DeserializeOwned {
    /// Checks what the types alone cannot.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Fills in how output is shown, where the request has fields for that and the caller left them out.
    fn default_output(&mut self, _mode: OutputMode, _max_bytes: u64) {}

    /// `None` for a request that takes no key.
    fn idempotency_key(&mut self) -> Option<&mut Option<String>> {
        None
    }

    /// The one existing job that the request is about.
    fn job_id(&self) -> Option<&str> {
        None
    }

    /// What the request asks that only the owner may, in words that follow "may".
    fn needs_owner(&self) -> Option<&'static str> {
        None
    }

    /// About how many bytes of the caller's text the request holds, where that can be much.
    fn size(&self) -> usize {
        0
    }
}

/// Reads a body as a JSON object. No body counts as an empty object.
pub fn parse_object(body: &[u8]) -> Result<Map<String, Value>> {
    if body.trim_ascii().is_empty() {
        return Ok(Map::new());
    }
    serde_json::from_slice(body).map_err(|error| {
        let message = format!("the body is not a JSON object: {}", shorten(&error.to_string()));
        Error::new(ErrorKind::InvalidArguments, message, "Send one JSON object, encoded as UTF-8.")
    })
}

/// A field that is `null` counts as left out.
pub fn parse_fields<T: Fields>(mut fields: Map<String, Value>) -> Result<T> {
    fields.retain(|_, value| !value.is_null());
    let parsed: T = serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| {
        let problem = shorten(&error.inner().to_string());
        match error.path().iter().next() {
            Some(_) => Error::invalid(&shorten(&error.path().to_string()), problem),
            None => {
                Error::new(ErrorKind::InvalidArguments, problem, "Add the field and send it again.")
            }
        }
    })?;
    parsed.check()?;
    Ok(parsed)
}

/// Messages quote the caller's values, which can be megabytes long.
pub(crate) fn shorten(text: &str) -> String {
    const KEPT_AT_EACH_END: usize = 150;
    if text.len() <= 3 * KEPT_AT_EACH_END {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(KEPT_AT_EACH_END);
    let tail = text.ceil_char_boundary(text.len() - KEPT_AT_EACH_END);
    format!("{}…{}", &text[..head], &text[tail..])
}

pub(crate) fn check_text(field: &str, text: &str) -> Result<()> {
    if text.contains('\0') {
        return Err(Error::invalid(
            field,
            "contains a NUL character, which no program can be given",
        ));
    }
    Ok(())
}

pub(crate) fn check_args(args: &[String]) -> Result<()> {
    match args.iter().position(|arg| arg.contains('\0')) {
        Some(index) => check_text(&format!("args[{index}]"), &args[index]),
        None => Ok(()),
    }
}

pub(crate) fn check_name(field: &str, name: Option<&str>) -> Result<()> {
    match name {
        Some(name) if name.is_empty() || name.len() > MAX_NAME_BYTES => {
            Err(Error::invalid(field, format!("must be 1 to {MAX_NAME_BYTES} bytes long")))
        }
        name => check_text(field, name.unwrap_or_default()),
    }
}

pub(crate) fn check_env_entry(name: &str, value: &str) -> Result<()> {
    if name.is_empty() || name.contains(['=', '\0']) {
        return Err(Error::invalid("env", format!("{:?} is not a variable name", shorten(name))));
    }
    let field = format!("env.{}", shorten(name));
    if name.len() + 1 + value.len() > MAX_EXEC_STRING_BYTES {
        return Err(Error::invalid(
            &field,
            format!("is over the limit of {MAX_EXEC_STRING_BYTES} bytes"),
        ));
    }
    check_text(&field, value)
}

pub(crate) fn check_line_range(line_range: Option<[u64; 2]>) -> Result<()> {
    if line_range.is_some_and(|[first, last]| first == 0 || last < first) {
        return Err(Error::invalid("line_range", "must be [first, last] with 1 <= first <= last"));
    }
    Ok(())
}

pub(crate) fn check_wait(wait_secs: Option<f64>) -> Result<()> {
    if wait_secs.is_some_and(|secs| !(0.0..=MAX_WAIT_SECS).contains(&secs)) {
        return Err(Error::invalid("wait_secs", format!("must be from 0 to {MAX_WAIT_SECS}")));
    }
    Ok(())
}

pub(crate) fn check_reply(max_output_bytes: Option<u64>) -> Result<()> {
    if max_output_bytes.is_some_and(|bytes| bytes > MAX_OUTPUT_BYTES) {
        return Err(Error::invalid(
            "max_output_bytes",
            format!("must be at most {MAX_OUTPUT_BYTES}"),
        ));
    }
    Ok(())
}
