//! Waits for one job to print, to match a pattern or to end.

use regex::Regex;
use runward_journal::Status;
use runward_output::View;
use runward_protocol::{ObservationToken, Result, ShellOutput, Until, WakeReason};
use tokio::time::Instant;

use super::read::{JobOutput, compile_pattern, decode_token};
use crate::backend::Observe;

/// Enough to tell whether any text can be delivered.
const PROBE_BYTES: u64 = 256;

impl JobOutput<'_> {
    pub async fn observe(&self, request: Observe) -> Result<(WakeReason, ShellOutput)> {
        let deadline = Instant::now() + request.wait;
        let pattern = compile_pattern(request.pattern.as_deref())?;
        let token = decode_token(request.token.as_deref(), self.job)?;
        // With a pattern and no `until`, the wait lasts for as long as the pattern can come.
        let until = request.until.or(pattern.is_none().then_some(Until::Change));
        let from = token.map_or([0, 0], |token| token.offsets);
        let (mut changes, mut scanned) = (self.job.status.subscribe(), from);
        let reason = loop {
            let status = changes.borrow_and_update().clone();
            let probe = self.view(&status, request.output, Some(PROBE_BYTES));
            if let Some(pattern) = &pattern
                && self.scan(&status, pattern.clone(), &mut scanned, probe).await?
            {
                break WakeReason::Pattern;
            }
            if let Some(reason) = self.news(&status, until, token, probe).await? {
                break reason;
            }
            let has_seen_wait = |token: ObservationToken| {
                token.waiting_for_input && token.offsets == status.progress.totals
            };
            if status.is_waiting_for_input()
                && !token.is_some_and(has_seen_wait)
                && request.or_input
            {
                break WakeReason::Input;
            }
            // Checked here too, since a job that prints without end would always win the race with the timer.
            let lifecycle = &self.context.lifecycle;
            if Instant::now() >= deadline
                || lifecycle.wait(Some(deadline), changes.changed()).await.is_none()
            {
                break WakeReason::Timeout;
            }
        };
        let mut output = self.show(from, request.output, request.max_output_bytes).await;
        output.results.retain(|_| token.is_none_or(|token| !token.state.is_over()));
        Ok((reason, output))
    }

    /// Whether the output after `scanned` matches. If not, `scanned` moves to where the search goes on.
    async fn scan(
        &self,
        status: &Status,
        pattern: Regex,
        scanned: &mut [u64; 2],
        view: View,
    ) -> Result<bool> {
        let mut from = *scanned;
        let search = self.read(status, from, move |logs| {
            for (log, from) in logs.iter().zip(&mut from).filter(|(log, from)| log.total() > **from)
            {
                let scan = runward_output::scan(log, &pattern, *from, view)?;
                if scan.matched {
                    return Ok(None);
                }
                *from = scan.resume;
            }
            Ok(Some(from))
        });
        Ok(search.await?.map(|resume| *scanned = resume).is_none())
    }

    async fn news(
        &self,
        status: &Status,
        until: Option<Until>,
        token: Option<ObservationToken>,
        view: View,
    ) -> Result<Option<WakeReason>> {
        let is_new_state = token.is_none_or(|token| token.state != status.state());
        Ok(match (until, token) {
            // After `server &` the command is over, but the pattern may still come.
            (None, _) => (status.closed && token.is_none_or(|token| !token.closed))
                .then_some(WakeReason::Exit),
            (Some(Until::Question), _) if !status.is_over() => {
                status.approval_id.as_ref().map(|_| WakeReason::Change)
            }
            (Some(Until::Exit | Until::Question), _) => {
                (status.is_over() && is_new_state).then_some(WakeReason::Exit)
            }
            (Some(Until::Change), Some(token))
                if !is_new_state
                    && token.closed == status.closed
                    && (token.waiting_for_input || !status.is_waiting_for_input()) =>
            {
                // New bytes are not news while they are only part of a character.
                let has_text = self.read(status, token.offsets, move |logs| {
                    logs.iter().zip(token.offsets).try_fold(false, |found, (log, from)| {
                        Ok(found
                            || log.total() > from
                                && runward_output::read_from(log, from, view)?.next_offset > from)
                    })
                });
                has_text.await?.then_some(WakeReason::Change)
            }
            (Some(Until::Change), _) => Some(WakeReason::Change),
        })
    }
}
