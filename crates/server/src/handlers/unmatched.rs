//! Requests that no route takes.

use http::StatusCode;
use runward_protocol::{Error, ErrorKind, find_action};

use crate::call::Call;
use crate::failure::{Answer, Failure, quoted};
use crate::route::action_path;

pub async fn path(call: Call) -> Answer {
    let path = call.parts.uri.path();
    let meant = path.trim_end_matches('/').rsplit('/').next().and_then(find_action);
    let suggestion = match meant {
        Some(def) => format!("The route of {} is POST {}.", def.name, action_path(def)),
        None => "GET /openapi.json lists the routes.".to_owned(),
    };
    let error =
        Error::new(ErrorKind::NotFound, format!("there is no route {}", quoted(path)), suggestion);
    Err(match meant {
        Some(def) => def.refusal(error).into(),
        None => error.into(),
    })
}

/// The router adds the `Allow` header.
pub async fn method(call: Call) -> Answer {
    let (method, path) = (call.parts.method.as_str(), call.parts.uri.path());
    let error = Error::new(
        ErrorKind::InvalidArguments,
        format!("{} does not take the method {}", quoted(path), quoted(method)),
        "Use a method that the `Allow` header lists.",
    );
    Err(Failure::from(error).with_status(StatusCode::METHOD_NOT_ALLOWED))
}
