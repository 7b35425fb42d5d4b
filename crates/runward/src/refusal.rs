//! The API's refusals, for a person who typed a command and sent no request.

use runward_protocol::{Error, ErrorKind};

const SEND_AGAIN: &str = "send it again";

/// The API's fields that the command line has other names for.
const FLAGS: [(&str, &str); 2] = [("`timeout_secs`", "--timeout"), ("`cursor`", "--cursor")];

pub fn describe(error: &Error) -> String {
    let renamed = FLAGS
        .iter()
        .find_map(|(field, flag)| Some(format!("{flag}{}", error.message.strip_prefix(field)?)));
    let message = renamed.unwrap_or_else(|| error.message.clone());
    if error.kind == ErrorKind::InvalidArguments && error.suggestion.contains(SEND_AGAIN) {
        return message;
    }
    let advice =
        error.suggestion.replace(SEND_AGAIN, "try again").replace("Send it again", "Try again");
    format!("{message}\n{advice}")
}

pub fn into_error(error: Error) -> anyhow::Error {
    anyhow::Error::msg(describe(&error))
}
