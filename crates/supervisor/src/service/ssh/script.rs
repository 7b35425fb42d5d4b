//! The shell code that is sent to the remote host.

use runward_protocol::Env;

use crate::exit_report::bash::quote;
use crate::{JobSpec, SshCommand, Stdin};

const TREE: &str = include_str!("tree.sh");
const RUN: &str = include_str!("run.sh");

/// It travels on stdin, so its size is free and no process list shows it.
pub struct Script(String);

impl Script {
    /// The braces keep a script that arrives in part from running in part.
    fn new(code: &str) -> Self {
        Self(format!("{{\n{code}\n}}"))
    }

    pub fn run(spec: &JobSpec, ssh: &SshCommand, token: &str) -> Self {
        let script = format!("exec 3<&-; {}eval {}", exports(&spec.env), quote(&ssh.command));
        Self::new(&format!(
            "tag={} token={token} has_stdin={} directory={} script={}\n{TREE}{RUN}",
            tag(&spec.job_id),
            if spec.stdin == Stdin::Null { "" } else { "yes" },
            quote(&spec.cwd.to_string_lossy()),
            quote(&script),
        ))
    }

    pub fn end_tree(job_id: &str, leader: u32) -> Self {
        Self::new(&format!("tag={} leader={leader}\n{TREE}end_tree $$", tag(job_id)))
    }

    pub fn interrupt(leader: u32) -> Self {
        Self::new(&format!("kill -s INT -- -{leader}"))
    }

    /// For the account's login shell, whichever that is. Only `dd` is sure not to read on into the job's input.
    pub fn loader(&self) -> String {
        format!(r#"exec sh -c 'eval "$(dd bs=1 count={} 2>/dev/null)"'"#, self.0.len())
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

fn tag(job_id: &str) -> String {
    quote(&format!("RUNWARD_JOB_ID={job_id}"))
}

fn exports(env: &Env) -> String {
    env.iter()
        .map(|(name, value)| format!("export {}; ", quote(&format!("{name}={value}"))))
        .collect()
}
