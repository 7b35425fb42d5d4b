//! The token with which a caller asks for only a job's new output.

use crate::{Error, ExecutionState, Result};

const JOB_SUFFIX_CHARS: usize = 3;
const WAITING_MARK: &str = "w";

/// How much of a job a caller has seen. It holds all of its own state, so it stays valid across restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ObservationToken {
    /// Raw offsets into `[stdout, stderr]`.
    pub offsets: [u64; 2],
    pub state: ExecutionState,
    /// Whether the last of the job's processes was gone.
    pub closed: bool,
    pub waiting_for_input: bool,
}

impl ObservationToken {
    pub fn encode(&self, job_id: &str) -> String {
        let letter = state_letter(self.state);
        let letter = if self.closed { letter } else { letter.to_ascii_uppercase() };
        let mark = if self.waiting_for_input { WAITING_MARK } else { "" };
        format!("{}{letter}{:x}.{:x}{mark}", suffix(job_id), self.offsets[0], self.offsets[1])
    }

    /// Refuses another job's token, whose offsets would silently skip output.
    pub fn decode(text: &str, job_id: &str) -> Result<Self> {
        let decoded = || {
            let unmarked = text.strip_suffix(WAITING_MARK);
            let mut rest = unmarked.unwrap_or(text).strip_prefix(suffix(job_id))?.chars();
            let letter = rest.next()?;
            let state = *ExecutionState::ALL
                .iter()
                .find(|state| state_letter(**state) == letter.to_ascii_lowercase())?;
            let (stdout, stderr) = rest.as_str().split_once('.')?;
            let offsets =
                [u64::from_str_radix(stdout, 16).ok()?, u64::from_str_radix(stderr, 16).ok()?];
            Some(Self {
                offsets,
                state,
                closed: letter.is_ascii_lowercase(),
                waiting_for_input: unmarked.is_some(),
            })
        };
        decoded().ok_or_else(|| {
            Error::invalid(
                "observation_token",
                format!("is not a token of {job_id}; leave it out to read from the start"),
            )
        })
    }
}

fn suffix(job_id: &str) -> &str {
    &job_id[job_id.floor_char_boundary(job_id.len().saturating_sub(JOB_SUFFIX_CHARS))..]
}

fn state_letter(state: ExecutionState) -> char {
    char::from(state.as_str().as_bytes()[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_state_round_trips_and_fits_only_its_job() {
        for &state in ExecutionState::ALL {
            for closed in [false, true] {
                let token = ObservationToken {
                    offsets: [u64::MAX, 7],
                    state,
                    closed,
                    waiting_for_input: !closed,
                };
                let text = token.encode("job_abc");
                assert_eq!(ObservationToken::decode(&text, "job_abc"), Ok(token));
                assert!(ObservationToken::decode(&text, "job_abd").is_err());
            }
        }
    }
}
