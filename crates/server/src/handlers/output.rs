//! A job's raw bytes. A response that ends cleanly is whole: dropped bytes are refused, or abort the body.

use std::io;
use std::ops::Range;

use axum::body::Body;
use axum::response::IntoResponse;
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use http::header::{ACCEPT_RANGES, CONTENT_LENGTH, CONTENT_RANGE};
use http::{HeaderName, HeaderValue, StatusCode};
use runward_engine::RawOutput;
use runward_protocol::{Error, ErrorKind, NEXT_OFFSET_HEADER, Stream};
use schemars::JsonSchema;
use serde::Deserialize;

use super::jobs::FollowUntil;
use super::{BYTES, UNBUFFERED};
use crate::call::Call;
use crate::failure::{Answer, Failure};
use crate::range::{self, RangeError};

const NEXT_OFFSET: HeaderName = HeaderName::from_static(NEXT_OFFSET_HEADER);
const GAP_OFFSET: HeaderName = HeaderName::from_static("runward-gap-offset");

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DownloadQuery {
    /// Go on live until the command's `exit`, or until its background processes are gone too (`closed`).
    follow: Option<FollowUntil>,
    /// The first byte to send.
    offset: Option<u64>,
}

pub async fn download(mut call: Call, stream: Stream) -> Answer {
    let job_id = call.job_id().await?;
    let DownloadQuery { follow, offset } = call.query()?;
    let output = call.app.engine.raw_output(&call.caller, &job_id, stream).await?;
    match (call.header("Range")?, follow, offset) {
        (None, Some(until), offset) => live(output, offset.unwrap_or(0), until),
        (None, None, offset) => {
            let total = output.total();
            stored(output, offset.unwrap_or(0).min(total)..total)
        }
        (Some(header), None, None) => partial(output, header),
        (Some(_), ..) => {
            Err(Error::invalid("Range", "cannot be combined with `follow` or `offset`").into())
        }
    }
}

fn live(output: RawOutput, offset: u64, until: FollowUntil) -> Answer {
    refuse_gap(&output, offset..offset.saturating_add(1))?;
    Ok((BYTES, UNBUFFERED, body(output.follow(offset, until.into()))).into_response())
}

fn stored(output: RawOutput, range: Range<u64>) -> Answer {
    refuse_gap(&output, range.clone())?;
    let length = [(CONTENT_LENGTH, range.end - range.start)];
    Ok((BYTES, [(ACCEPT_RANGES, "bytes")], length, body(output.read(range))).into_response())
}

fn partial(output: RawOutput, header: &str) -> Answer {
    let total = output.total();
    let range = range::parse(header, total).map_err(|error| match error {
        RangeError::Malformed => Failure::from(Error::invalid(
            "Range",
            "must be one range: bytes=FIRST-LAST, bytes=FIRST- or bytes=-COUNT",
        )),
        RangeError::PastTheEnd => {
            let problem = format!("selects none of the {total} bytes written so far");
            let length = HeaderValue::try_from(format!("bytes */{total}")).expect("it is ASCII");
            Failure::from(Error::invalid("Range", problem))
                .with_status(StatusCode::RANGE_NOT_SATISFIABLE)
                .with_header(CONTENT_RANGE, length)
        }
    })?;
    let position = [(CONTENT_RANGE, format!("bytes {}/{total}", inclusive(&range)))];
    Ok((StatusCode::PARTIAL_CONTENT, position, stored(output, range)?).into_response())
}

fn body(chunks: BoxStream<'static, io::Result<Bytes>>) -> Body {
    Body::from_stream(chunks.then(|chunk| async {
        // hyper throws away what it has buffered when a body fails. A pause lets it send that first.
        if chunk.is_err() {
            tokio::task::yield_now().await;
        }
        chunk
    }))
}

fn refuse_gap(output: &RawOutput, wanted: Range<u64>) -> Result<(), Failure> {
    if wanted.is_empty() || output.first_gap(wanted.clone()).is_none() {
        return Ok(());
    }
    let (gaps, kept) = gaps_and_kept(output);
    let Some(gap) = gaps.iter().find(|gap| gap.end > wanted.start) else { return Ok(()) };
    let kept: Vec<_> = kept.iter().map(|range| format!("bytes={}", inclusive(range))).collect();
    let (left, suggestion) = if kept.is_empty() {
        ("nothing".to_owned(), "Run the command again with its output sent to a file.")
    } else {
        (kept.join(" and "), "Ask for one of those with the `Range` header.")
    };
    let message = format!(
        "bytes {} of {} were dropped, being over the job's quota or expired; what can be read is {left}",
        inclusive(gap),
        output.total(),
    );
    let error = Error::new(ErrorKind::NotFound, message, suggestion);
    Err(Failure::from(error)
        .with_header(GAP_OFFSET, gap.start.into())
        .with_header(NEXT_OFFSET, gap.end.into()))
}

fn gaps_and_kept(output: &RawOutput) -> (Vec<Range<u64>>, Vec<Range<u64>>) {
    let total = output.total();
    let (mut gaps, mut kept) = (Vec::new(), Vec::new());
    let mut position = 0;
    while position < total
        && let Some(gap) = output.first_gap(position..total)
    {
        kept.push(position..gap.start);
        position = gap.end;
        gaps.push(gap);
    }
    kept.push(position..total);
    kept.retain(|range| !range.is_empty());
    (gaps, kept)
}

/// As HTTP writes a range: its first and its last byte.
fn inclusive(range: &Range<u64>) -> String {
    format!("{}-{}", range.start, range.end - 1)
}
