//! What a job was kept from, and the wait of a blocked connection for the owner's answer.

use std::cell::RefCell;
use std::collections::HashMap;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use runward_proxy::{Blocked, HostRule, Target};
use runward_sandbox::Refusal;
use tokio::sync::Notify;
use tokio::task::spawn_local;
use tokio::time::{Instant, timeout_at};

use super::Shared;
use crate::orders::TreeId;

/// Of each kind, for one job.
const MAX_BLOCKED: usize = 16;
/// How long a connection waits for somebody to see the question, and then for the answer.
const WAITS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];

#[derive(Default)]
pub struct Waits {
    /// When each open job first asked for each host.
    since: RefCell<HashMap<String, Vec<(HostRule, Instant)>>>,
    pub rules_changed: Notify,
}

impl Waits {
    pub fn forget(&self, job_id: &str) {
        self.since.borrow_mut().remove(job_id);
    }

    /// A job waits only once for a host, however often it tries. `None` if it has asked for too many.
    fn first_asked(&self, job_id: &str, rule: &HostRule) -> Option<Instant> {
        let mut since = self.since.borrow_mut();
        let asked = since.entry(job_id.to_owned()).or_default();
        if asked.len() < MAX_BLOCKED && asked.iter().all(|(known, _)| known != rule) {
            asked.push((rule.clone(), Instant::now()));
        }
        asked.iter().find(|(known, _)| known == rule).map(|(_, time)| *time)
    }
}

impl Shared {
    /// Reports the hosts, and waits for the answer. If they are opened in time, the job was never kept from them.
    pub(super) async fn ask_owner(&self, job_id: &str, blocked: &Blocked) -> bool {
        self.note_hosts(job_id, blocked);
        let Some(since) = self.waits.first_asked(job_id, &blocked.rules[0]) else { return false };
        loop {
            let changed = self.waits.rules_changed.notified();
            let (open, rules) = (self.rules_of(Some(job_id)), self.network.rules.borrow().clone());
            let has =
                |list: &[HostRule], wanted: &HostRule| list.iter().any(|rule| rule.opens(wanted));
            let closed: Vec<_> =
                blocked.rules.iter().filter(|wanted| !has(&open, wanted)).collect();
            if closed.is_empty() {
                break;
            }
            let deadline =
                since + WAITS[usize::from(closed.iter().any(|it| has(&rules.awaited, it)))];
            if closed.iter().any(|it| has(&rules.denied, it))
                || timeout_at(deadline, changed).await.is_err()
            {
                return false;
            }
        }
        let opened: Vec<_> = blocked.rules.iter().map(HostRule::to_string).collect();
        self.registry.borrow_mut().note_blocked(job_id, |report, _| {
            report.private_names.retain(|(_, address)| !opened.contains(address));
            report.blocked_hosts.extract_if(.., |host| opened.contains(host)).count() > 0
        });
        true
    }

    fn note_hosts(&self, job_id: &str, Blocked { target, rules }: &Blocked) {
        self.registry.borrow_mut().note_blocked(job_id, |report, mask| {
            let before = report.blocked_hosts.len();
            for rule in rules {
                if add(&mut report.blocked_hosts, mask(rule.to_string())) && *rule != target.rule()
                {
                    report
                        .private_names
                        .extend(target.name().map(|name| (mask(name.into()), rule.to_string())));
                }
            }
            report.blocked_hosts.len() > before
        });
    }

    /// Moves the broker's refusals into the jobs' reports.
    pub(super) fn take_refusals(self: &Rc<Self>) {
        let refusals = std::mem::take(&mut self.sandbox.state().refusals);
        for (tree, refusal) in refusals {
            let Some(job_id) = self.registry.borrow().job_of_tree(tree) else { continue };
            match refusal {
                Refusal::Locked(path) => {
                    let path = path.to_string_lossy().into_owned();
                    self.registry.borrow_mut().note_blocked(&job_id, |report, mask| {
                        add(&mut report.locked_paths, mask(path))
                    });
                }
                Refusal::HostServer(address) => self.ask_for_host_server(job_id, tree, address),
            }
        }
    }

    fn ask_for_host_server(self: &Rc<Self>, job_id: String, tree: TreeId, address: SocketAddr) {
        let (shared, target) = (Rc::clone(self), Target::from(address));
        let blocked = Blocked { rules: vec![target.rule()], target };
        self.note_hosts(&job_id, &blocked);
        spawn_local(async move {
            shared.ask_owner(&job_id, &blocked).await;
            shared.open_loopback_ports().await;
            shared
                .sandbox
                .state()
                .tried_addresses
                .entry((tree, address))
                .and_modify(|waits| *waits = false);
        });
    }
}

fn add(list: &mut Vec<String>, item: String) -> bool {
    let is_new = list.len() < MAX_BLOCKED && !list.contains(&item);
    list.extend(is_new.then_some(item));
    is_new
}
