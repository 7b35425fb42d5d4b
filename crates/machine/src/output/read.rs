//! Reads a job's logs for a reply or for `read_output`.

use std::io;
use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use runward_journal::Status;
use runward_output::{Log, Rendered, View};
use runward_protocol::limits::{HTTP_OUTPUT_BYTES, MAX_PATTERN_BYTES};
use runward_protocol::{
    Error, FindInOutput, MimeBundle, ObservationToken, OutputContent, OutputMatches, OutputMode,
    ReadOutput, Result, ShellOutput, Stream, TerminalScreen,
};
use serde_json::Value;

use super::describe::describe;
use crate::context::Context;
use crate::job::Job;
use crate::offload::{blocking, compute};
use crate::session::Session;

pub struct JobOutput<'a> {
    pub context: &'a Context,
    pub job: &'a Job,
    /// `None` once the session is gone.
    pub session: Option<Arc<Session>>,
}

impl JobOutput<'_> {
    /// The job as it is now, with its output from the offsets `from` on. This cannot fail, since an error here would
    /// hide that the job ran.
    pub async fn show(
        &self,
        from: [u64; 2],
        mode: Option<OutputMode>,
        max_bytes: Option<u64>,
    ) -> ShellOutput {
        let (context, job, status) = (self.context, self.job, self.job.status());
        let view = self.view(&status, mode, max_bytes);
        let rendered =
            self.read(&status, from, move |logs| runward_output::render(&logs, from, view));
        let rendered = match rendered.await {
            Ok(rendered) => {
                Rendered { text: rendered.text.map(|text| self.mask(text)), ..rendered }
            }
            Err(error) => {
                let nothing = Rendered { text: Default::default(), next: from, truncated: true };
                let message = Some(format!("Its output cannot be read: {error}"));
                return ShellOutput { message, ..describe(context, job, status, nothing) };
            }
        };
        // A very small cap has no room for the note in the text.
        let unexplained = rendered.truncated
            && view.max_bytes > 0
            && !rendered.text.iter().any(|text| text.contains(" bytes l"));
        let mut output = describe(context, job, status, rendered);
        if job.action == "ipython" && output.execution_state.is_over() {
            output.results =
                context.journal.results(job.seq).await.ok().flatten().unwrap_or_default();
            output.truncated |= fit_results(&mut output.results, view);
        }
        if unexplained {
            output
                .message
                .get_or_insert_with(|| "Only the end is shown: read_output has the rest.".into());
        }
        output
    }

    pub async fn read_output(&self, request: ReadOutput) -> Result<OutputContent> {
        let (pattern, status) = (compile_pattern(request.pattern.as_deref())?, self.job.status());
        let view = self.view(&status, request.output, request.max_output_bytes);
        let (index, offset) =
            (request.stream.unwrap_or(Stream::Stdout).index(), request.offset.unwrap_or(0));
        let page = self.read(&status, [0, 0], move |logs| match (request.line_range, pattern) {
            (Some([first, last]), _) => runward_output::read_lines(&logs[index], first, last, view),
            (None, Some(pattern)) => runward_output::search(&logs[index], &pattern, offset, view),
            (None, None) => runward_output::read_from(&logs[index], offset, view),
        });
        let (page, total_bytes) = (page.await?, status.progress.totals[index]);
        Ok(OutputContent {
            action_id: String::new(),
            content: self.mask(page.content),
            next_offset: page.next_offset.min(total_bytes),
            total_bytes,
            truncated: page.truncated,
        })
    }

    pub async fn find(&self, request: FindInOutput) -> Result<OutputMatches> {
        let FindInOutput { stream, text, offset, .. } = request;
        let pattern = compile_pattern(Some(&format!("(?i){}", regex::escape(&text))))?;
        let pattern = pattern.expect("it is not empty");
        let status = self.job.status();
        let view = self.view(&status, Some(OutputMode::Clean), None);
        self.read(&status, [0, 0], move |logs| {
            runward_output::locate(&logs[stream.index()], &pattern, offset, view)
        })
        .await
    }

    pub async fn screen(&self) -> Result<TerminalScreen> {
        let status = self.job.status();
        let text = status.progress.screen.clone().unwrap_or_default();
        let view = self.view(&status, None, None);
        self.read(&status, [0, 0], move |[log, _]| runward_output::replay_screen(&log, text, view))
            .await
    }

    /// Runs `read` on both logs, of which it looks at nothing before `from`. That takes a blocking thread unless the
    /// bytes are in memory, or there are none.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        Status { progress, .. }: &Status,
        from: [u64; 2],
        read: impl FnOnce([Log; 2]) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let logs = Stream::BOTH.map(|stream| match &progress.text {
            Some(text) => Log::holding(text[stream.index()].clone().into_bytes()),
            None => {
                let directory = self.context.state.logs(&self.job.session_id);
                Log::open(&directory, &self.job.id, stream, progress.totals[stream.index()])
            }
        });
        let result = match &self.session {
            _ if progress.text.is_some() || progress.totals == from => read(logs),
            Some(session) => session.blocking(move |_| read(logs)).await,
            None => blocking(move || read(logs)).await,
        };
        result.map_err(Error::storage)
    }

    /// Logs are masked as they are stored, but dropping escape sequences or decoding can bring a secret together again.
    pub(super) fn mask(&self, text: String) -> String {
        let of_session = self.session.as_ref().map(|session| session.secrets());
        let secrets = of_session.unwrap_or_else(|| self.context.secrets.of(&self.job.tenant));
        if secrets.variables().is_empty() {
            text
        } else {
            compute(text.len(), || secrets.mask(&text).into_owned())
        }
    }

    pub(super) fn view(
        &self,
        status: &Status,
        mode: Option<OutputMode>,
        max_bytes: Option<u64>,
    ) -> View {
        View {
            mode: mode.unwrap_or_default(),
            code_page: self.context.code_page,
            folds_crlf: cfg!(windows),
            max_bytes: usize::try_from(max_bytes.unwrap_or(HTTP_OUTPUT_BYTES))
                .unwrap_or(usize::MAX),
            finished: status.closed,
        }
    }
}

/// Models often send an empty string for "none".
pub fn decode_token(token: Option<&str>, job: &Job) -> Result<Option<ObservationToken>> {
    let given = token.filter(|token| !token.is_empty());
    given.map(|token| ObservationToken::decode(token, &job.id)).transpose()
}

/// Here too an empty string is "none". The error does not quote the pattern, which may hold a secret.
pub fn compile_pattern(pattern: Option<&str>) -> Result<Option<Regex>> {
    let Some(pattern) = pattern.filter(|pattern| !pattern.is_empty()) else { return Ok(None) };
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(Error::invalid("pattern", format!("is longer than {MAX_PATTERN_BYTES} bytes")));
    }
    // A short pattern can take a long time to compile.
    let built = tokio::task::block_in_place(|| {
        RegexBuilder::new(pattern).multi_line(true).crlf(true).build()
    });
    let cause =
        |error: regex::Error| error.to_string().lines().last().unwrap_or_default().to_owned();
    built
        .map(Some)
        .map_err(|error| Error::invalid("pattern", format!("is not a regex: {}", cause(error))))
}

/// Holds the text in a cell's results to the cap, and says whether it cut any. A picture is never cut.
fn fit_results(results: &mut Vec<MimeBundle>, view: View) -> bool {
    let (mut room, mut cut) = (view.max_bytes, false);
    for bundle in results.iter_mut() {
        let has_plain_text = bundle.contains_key("text/plain");
        bundle.retain(|mime_type, value| {
            let is_plain_text = mime_type == "text/plain";
            if matches!(mime_type.as_str(), "image/png" | "image/jpeg" | "image/gif") {
                return view.max_bytes > 0;
            } else if view.mode == OutputMode::Clean && has_plain_text && !is_plain_text {
                return false;
            }
            let size = value.as_str().map_or_else(|| value.to_string().len(), str::len);
            let fits = size <= room;
            if let (false, true, Value::String(text)) = (fits, is_plain_text, &mut *value) {
                text.truncate(text.floor_char_boundary(room));
            }
            let keep = fits || (is_plain_text && room > 0);
            (room, cut) = (if keep { room.saturating_sub(size) } else { room }, cut || !fits);
            keep
        });
    }
    results.retain(|bundle| !bundle.is_empty());
    cut
}
