//! The supervisor's own process: it serves one server at a time, and runs jobs whether or not one is there.

mod blocked;
mod disk;
mod input;
mod job;
mod network;
mod prompt;
mod registry;
mod sandbox;
#[cfg(unix)]
mod ssh;
mod streams;
mod terminal;
mod tool_env;
mod trailer;
mod watchdog;

use std::cell::RefCell;
use std::io;
use std::path::Path;
use std::rc::Rc;

use runward_sandbox::{Bindings, Freshness};

use self::blocked::Waits;
use self::network::Network;
use self::registry::Registry;
use self::sandbox::Sandbox;
use self::watchdog::Watchdog;
use crate::channel::Channel;
use crate::message::WIRE_VERSION;
use crate::orders::Order;
use crate::platform::{Inside, Listener, Reaper, Socket};
use crate::program::spawn_failed;
use crate::{Event, JobSpec, Program, Request, Setup};

/// The most jobs that a refusal names.
const MAX_NAMED_JOBS: usize = 8;

/// What the service's tasks share. They all run on one thread.
struct Shared {
    setup: Setup,
    bindings: Bindings,
    registry: RefCell<Registry>,
    inside: Inside,
    idle_reapers: RefCell<Vec<Reaper>>,
    sandbox: Sandbox,
    network: Network,
    waits: Waits,
    #[cfg(unix)]
    ssh: ssh::Connections,
    watchdog: Watchdog,
}

pub fn prepare_directories(setup: &Setup) -> io::Result<()> {
    // A job whose supervisor was killed has left its script behind.
    let scripts = setup.profile.private_dir.join("scripts");
    let _ = runward_os::remove_tree(&scripts);
    [scripts, setup.profile.scratch_dir()].into_iter().try_for_each(std::fs::create_dir_all)
}

/// Returns when there is nothing left to do, with the connection to the last server if that is still open.
pub fn run(
    setup: &Setup,
    bindings: Bindings,
    open: impl FnOnce() -> io::Result<(Listener, Inside)>,
) -> io::Result<Option<Channel>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = tokio::task::LocalSet::new().block_on(&runtime, async {
        let registry = RefCell::new(Registry::open(setup)?);
        let (listener, inside) = open()?;
        if registry.borrow().has_lost_jobs() {
            inside.kill_strays();
        }
        let shared = Rc::new(Shared {
            setup: setup.clone(),
            bindings,
            registry,
            inside,
            idle_reapers: RefCell::default(),
            sandbox: Sandbox::new(&setup.profile),
            network: Network::default(),
            waits: Waits::default(),
            #[cfg(unix)]
            ssh: ssh::Connections::default(),
            watchdog: Watchdog::new(setup),
        });
        shared.start_network().await?;
        tokio::task::spawn_local(watchdog::run(Rc::clone(&shared)));
        serve(&shared, listener).await
    });
    // A name lookup or a walk of the disk may still be under way.
    runtime.shutdown_background();
    result
}

async fn serve(shared: &Rc<Shared>, mut listener: Listener) -> io::Result<Option<Channel>> {
    let mut terminating = false;
    // Whoever started us is the first.
    let mut server = Some(greet(shared, listener.accept().await?));
    loop {
        if let Some(server) = &mut server {
            shared.registry.borrow_mut().flush(server);
        }
        if shared.registry.borrow().can_leave() && (terminating || server.is_none()) {
            shared.registry.borrow_mut().compact();
            return Ok(server);
        }
        let news = shared.registry.borrow().news();
        tokio::select! {
            biased;
            () = news.notified() => {}
            received = receive(&mut server) => match received {
                Ok(Some((request, payload))) => handle(shared, request, payload, &mut terminating).await,
                Ok(None) => {}
                Err(_) if shared.registry.borrow().can_leave() => terminating = true,
                Err(_) => server = None,
            },
            accepted = listener.accept() => server = Some(greet(shared, accepted?)),
            () = shared.sandbox.has_refusals.notified() => shared.take_refusals(),
            () = shared.inside.told_to_end() => {
                terminating = true;
                shared.registry.borrow().stop_all();
            }
            // Without init no tree can be accounted for. The next supervisor reports the jobs as lost.
            () = shared.inside.gone() => return Ok(None),
        }
    }
}

async fn receive(server: &mut Option<Channel>) -> io::Result<Option<(Request, Vec<u8>)>> {
    match server {
        Some(server) => server.receive_or_drain().await,
        None => std::future::pending().await,
    }
}

fn greet(shared: &Shared, socket: Socket) -> Channel {
    let mut server = shared.inside.open_channel(socket, &WIRE_VERSION);
    shared.registry.borrow_mut().greet(&mut server, &shared.setup);
    server
}

async fn handle(shared: &Rc<Shared>, request: Request, payload: Vec<u8>, terminating: &mut bool) {
    let registry = || shared.registry.borrow_mut();
    match request {
        // The server finds that this one never started, and gives it to the next supervisor.
        Request::Start(_) if *terminating => {}
        Request::Start(spec) => match shared.bindings.check() {
            // Likewise, and the next supervisor builds its sandbox on what is there now.
            Freshness::Dated | Freshness::Replaced(_) if registry().can_leave() => {
                *terminating = true
            }
            Freshness::Replaced(path) if !matches!(spec.program, Program::Ssh(_)) => {
                refuse_in_old_sandbox(&mut registry(), &spec, path)
            }
            _ => {
                if let Some(controls) = registry().admit(&spec.job_id) {
                    tokio::task::spawn_local(job::run(Rc::clone(shared), spec, payload, controls));
                }
            }
        },
        Request::Expect(spec) => {
            if let Some(reaper) = shared.idle_reapers.borrow_mut().last_mut() {
                reaper.send(&Order::Expect(spec));
            }
        }
        Request::Stop { job_id } => registry().control(&job_id, job::Control::Stop),
        Request::Interrupt { job_id } => registry().control(&job_id, job::Control::Interrupt),
        Request::Input { job_id, request, offset, close } => {
            registry().control(
                &job_id,
                job::Control::Input(input::Input { request, offset, bytes: payload, close }),
            );
        }
        Request::Network { request, rules } => {
            let state = shared.apply_network(*rules).await;
            registry().reply(Event::Network { request, state });
        }
        Request::Forget { job_id } => registry().forget(&job_id),
    }
}

/// A sandbox lasts as long as its processes, and ending those is the caller's decision.
fn refuse_in_old_sandbox(registry: &mut Registry, spec: &JobSpec, replaced: &Path) {
    let mut open: Vec<&str> = registry.open_jobs().collect();
    open.sort_unstable();
    if open.len() > MAX_NAMED_JOBS {
        open.truncate(MAX_NAMED_JOBS);
        open.push("and more");
    }
    let message = format!(
        "{} was removed or replaced, and the session's sandbox keeps the old directory while these jobs have \
         processes: {}. Stop them, and send it again.",
        replaced.display(),
        open.join(", ")
    );
    registry.refuse(&spec.job_id, spawn_failed(spec.secrets.mask(&message).into_owned()));
}
