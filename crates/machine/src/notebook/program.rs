//! The Python programs behind a kernel and a cell.

use runward_journal::{Request, hex_digest};
use runward_protocol::{Ipython, SandboxLevel};
use runward_sandbox::Profile;
use runward_supervisor::Program;
use serde_json::json;

pub fn program(job: &Request, cell: &Ipython, job_id: &str, profile: &Profile) -> Program {
    let request = json!({
        "directory": profile.scripts_inside().join(format!("kernel-{}", &hex_digest(cell.kernel())[..8])),
        // Seatbelt refuses a port that it was not told of, and Landlock's broker a socket with a relative name.
        "uses_tcp": profile.level == SandboxLevel::Landlock,
        "code": cell.code,
        "cwd": job.cwd,
        "env_names": job.env_names,
    });
    // The client needs only the standard library, and starts much sooner without `site`.
    let (source, options): (_, &[&str]) = if job.starts_kernel {
        (include_str!("kernel.py"), &[])
    } else {
        (include_str!("cell.py"), &["-I", "-S"])
    };
    Program::Script {
        interpreters: vec!["python3".into(), "python".into()],
        options: options.iter().map(|option| (*option).to_owned()).collect(),
        file_name: format!("{job_id}.py"),
        // A JSON string is also a Python one.
        text: format!("{source}\nmain(json.loads({}))\n", json!(request.to_string())),
        args: Vec::new(),
        reports: !job.starts_kernel,
    }
}
