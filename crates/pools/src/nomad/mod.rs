//! A pool's parameterized job in Nomad, and the jobs dispatched from it.

mod api;
mod replies;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use http::Method;
use runward_engine::PoolConfig;
use serde_json::{Value, json};

use self::api::Api;
pub use self::api::NomadError;
use self::replies::{Allocation, Dispatched, Evaluation, ListedJob};

const JOB_FILE: &str = include_str!("../../../../packaging/nomad/runner.nomad.hcl");

pub struct Nomad {
    api: Api,
    job_id: String,
    job_file: Option<PathBuf>,
    variables: String,
    is_registered: AtomicBool,
}

pub struct RunnerJob {
    pub id: String,
    pub runner: String,
    pub is_alive: bool,
}

pub enum Progress {
    Unscheduled,
    Blocked { reason: String },
    Placed(Allocation),
    Ended(Allocation),
}

impl Nomad {
    pub fn new(server_id: &str, pool: &str, config: &PoolConfig, own_url: &str) -> Self {
        Self {
            api: Api::new(config),
            job_id: format!("runward-{server_id}-{}", id_part(pool)),
            job_file: config.job_file.clone(),
            variables: variables(config, own_url),
            is_registered: AtomicBool::new(false),
        }
    }

    /// Returns the new job's id.
    pub async fn dispatch(&self, runner: &str, token: String) -> Result<String, NomadError> {
        let path = format!("job/{}/dispatch", self.job_id);
        let request = json!({
            "IdPrefixTemplate": runner,
            "Meta": {"runner_name": runner, "join_token": token},
        });
        let send = || self.api.json::<Dispatched>(Method::POST, &path, &[], Some(&request));
        if self.is_registered.load(Ordering::SeqCst) {
            match send().await {
                // Somebody may have stopped or purged the parameterized job.
                Err(NomadError::Refused { .. }) => {}
                answer => return answer.map(|dispatched| dispatched.id),
            }
        }
        self.register().await?;
        send().await.map(|dispatched| dispatched.id)
    }

    /// A dispatch cannot set resources, so each pool has a parameterized job of its own.
    async fn register(&self) -> Result<(), NomadError> {
        let source = match &self.job_file {
            Some(path) => tokio::fs::read_to_string(path)
                .await
                .map_err(|error| NomadError::Setting(format!("cannot read `job_file`: {error}")))?,
            None => JOB_FILE.to_owned(),
        };
        let request = json!({"JobHCL": source, "Variables": self.variables});
        let mut job: serde_json::Map<String, Value> =
            self.api.json(Method::POST, "jobs/parse", &[], Some(&request)).await?;
        job.insert("ID".into(), json!(self.job_id));
        job.insert("Name".into(), json!(self.job_id));
        job.insert("Namespace".into(), json!(self.api.namespace));
        self.api.send(Method::POST, "jobs", &[], Some(&json!({"Job": job}))).await?;
        self.is_registered.store(true, Ordering::SeqCst);
        Ok(())
    }

    pub async fn deregister(&self) -> Result<(), NomadError> {
        self.purge(&self.job_id).await
    }

    pub async fn purge(&self, job: &str) -> Result<(), NomadError> {
        let path = format!("job/{job}");
        self.api.send(Method::DELETE, &path, &[("purge", "true")], None).await.map(drop)
    }

    /// Those of this server and this pool. Nomad names each `PARENT/dispatch-RUNNER-TIME-RANDOM`.
    pub async fn jobs(&self) -> Result<Vec<RunnerJob>, NomadError> {
        let prefix = format!("{}/dispatch-", self.job_id);
        let listed: Vec<ListedJob> =
            self.api.json(Method::GET, "jobs", &[("prefix", &prefix)], None).await?;
        let ours = listed.into_iter().filter_map(|job| {
            let runner = job.id.strip_prefix(&prefix)?.rsplitn(3, '-').last()?.to_owned();
            Some(RunnerJob { runner, is_alive: job.is_alive(), id: job.id })
        });
        Ok(ours.collect())
    }

    pub async fn progress(&self, job: &str) -> Result<Progress, NomadError> {
        let path = format!("job/{job}/allocations");
        let allocations: Vec<Allocation> = self.api.json(Method::GET, &path, &[], None).await?;
        match allocations.into_iter().max_by_key(Allocation::has_ended) {
            Some(allocation) if allocation.has_ended() => return Ok(Progress::Ended(allocation)),
            Some(allocation) => return Ok(Progress::Placed(allocation)),
            None => {}
        }
        let path = format!("job/{job}/evaluations");
        let evaluations: Vec<Evaluation> = self.api.json(Method::GET, &path, &[], None).await?;
        let reason = evaluations.iter().find_map(Evaluation::obstacle);
        Ok(reason.map_or(Progress::Unscheduled, |reason| Progress::Blocked { reason }))
    }

    /// Copies the runner's last words into the server's log, since its job is about to be purged.
    pub async fn log_stderr(&self, allocation: &Allocation) {
        let path = format!("client/fs/logs/{}", allocation.id);
        let query = [
            ("task", "runner"),
            ("type", "stderr"),
            ("plain", "true"),
            ("origin", "end"),
            ("offset", "2000"),
        ];
        if let Ok(tail) = self.api.send(Method::GET, &path, &query, None).await {
            let stderr = String::from_utf8_lossy(&tail);
            tracing::warn!(
                allocation = allocation.id,
                ?stderr,
                "output of a runner that did not join"
            );
        }
    }
}

/// A pool's name, in characters that are safe in a job's id and in a URL. No two names give the same.
fn id_part(name: &str) -> String {
    let encode = |byte: u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_' => char::from(byte).to_string(),
        _ => format!(".{byte:02x}"),
    };
    name.bytes().map(encode).collect()
}

/// The job file's variables, as an HCL variable file.
fn variables(config: &PoolConfig, own_url: &str) -> String {
    let server_url = config.server_url.as_ref().map_or(own_url, |url| url.0.as_str());
    let offline_secs = config.exit_after_offline_secs.to_string();
    let mut args =
        vec!["--server", server_url.trim_end_matches('/'), "--exit-after-offline", &offline_secs];
    args.extend(config.runner_args.iter().map(String::as_str));
    let values = [
        ("datacenters", json!(config.datacenters)),
        ("node_pool", json!(config.node_pool)),
        ("cpu_mhz", json!(config.cpu_mhz)),
        ("memory_mib", json!(config.memory_mib)),
        ("user", json!(config.user.as_deref().unwrap_or_default())),
        ("runner_path", json!(config.runner_path)),
        ("runner_args", json!(args)),
        ("runner_config", json!(config.runner_config())),
    ];
    let lines = values.map(|(name, value)| format!("{name} = {value}\n")).concat();
    // JSON values are HCL too, except that HCL's strings are templates.
    lines.replace("${", "$${").replace("%{", "%%{")
}
