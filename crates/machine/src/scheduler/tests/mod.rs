//! Seeded orderings of submit, resend, stop, approval, crash and destroy. `world` checks each start as it happens.

mod world;

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use self::world::{Key, State, World, needs_approval};
use super::Written;

#[derive(Clone, Debug)]
enum Step {
    Send(Key, bool),
    Approve,
    Stop(usize),
    Destroy,
    ChangeState,
    GrantSlot,
    Retry,
    FinishWrite(Written),
    FinishPreparation(usize, bool),
    Deliver,
    FinishJob(usize),
    Connect,
    KillSupervisor { loses_ledger: bool },
    Crash { power_cut: bool },
}

fn step() -> impl Strategy<Value = Step> {
    use prop::bool::weighted;
    let written = prop_oneof![18 => Just(Written::Done), 1 => Just(Written::Unsynced), 1 => Just(Written::Failed)];
    prop_oneof![
        40 => (0..9 as Key, weighted(0.8)).prop_map(|(key, has_slot)| Step::Send(key, has_slot)),
        6 => Just(Step::Approve),
        5 => (0..8_usize).prop_map(Step::Stop),
        1 => Just(Step::Destroy),
        8 => Just(Step::ChangeState),
        25 => Just(Step::GrantSlot),
        15 => Just(Step::Retry),
        80 => written.prop_map(Step::FinishWrite),
        25 => (0..8_usize, weighted(0.85)).prop_map(|(pick, ok)| Step::FinishPreparation(pick, ok)),
        25 => Just(Step::Deliver),
        15 => (0..8_usize).prop_map(Step::FinishJob),
        30 => Just(Step::Connect),
        3 => weighted(0.3).prop_map(|loses_ledger| Step::KillSupervisor { loses_ledger }),
        7 => weighted(0.5).prop_map(|power_cut| Step::Crash { power_cut }),
    ]
}

fn play(steps: Vec<Step>) -> World {
    let mut world = World::new();
    for step in steps {
        match step {
            Step::Send(key, has_slot) => world.send(key, has_slot),
            Step::Approve => world.approve_once(),
            Step::Stop(pick) => world.stop(pick),
            Step::Destroy => world.destroy(),
            Step::ChangeState => world.change_state(),
            Step::GrantSlot => world.grant_slot(),
            Step::Retry => world.retry(),
            Step::FinishWrite(outcome) => world.finish_write(outcome),
            Step::FinishPreparation(pick, may_start) => world.finish_preparation(pick, may_start),
            Step::Deliver => world.deliver(),
            Step::FinishJob(pick) => world.finish_job(pick),
            Step::Connect => world.connect(),
            Step::KillSupervisor { loses_ledger } => world.kill_supervisor(loses_ledger),
            Step::Crash { power_cut } => world.crash(power_cut),
        }
    }
    world
}

fn assert_promises_kept(steps: Vec<Step>) {
    let mut world = play(steps);
    assert!(world.comes_to_rest(), "a job is stuck, or a destroyed session is not removed");

    let keys: BTreeSet<_> = world.runs.iter().map(|(_, key)| key).collect();
    assert_eq!(keys.len(), world.runs.len(), "a key ran twice");
    let approved = world.runs.iter().filter(|(_, key)| needs_approval(*key)).count();
    assert!(approved <= world.yeses, "a yes for one run covered two");

    let stored = world.journal.jobs.iter().map(|(job, (_, state))| (job, state));
    for (job, state) in stored.chain(&world.shown) {
        let has_run = world.runs.iter().any(|(ran, _)| ran == job);
        assert!(!matches!(state, State::NotStarted { .. }) || !has_run, "{job} ran, and denies it");
        assert!(*state != State::Ran || has_run, "{job} claims to have run");
    }

    let in_lane = world.runs.iter().filter(|(_, key)| key.is_multiple_of(2)).map(|(job, _)| job);
    assert!(in_lane.is_sorted(), "a named shell's jobs ran out of order");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(13),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_ordering_keeps_the_promises(steps in prop::collection::vec(step(), 0..160)) {
        assert_promises_kept(steps);
    }
}

#[test]
fn a_stop_that_is_not_stored_lets_no_later_job_of_its_shell_past() {
    use {Step::*, Written::*};
    let queued = [Send(4, false), FinishWrite(Done), Send(2, false), FinishWrite(Done)];
    let stopped = [Stop(0), Connect, GrantSlot, FinishWrite(Failed)];
    let overtaken = [FinishPreparation(0, true), FinishWrite(Done), Deliver];
    assert_promises_kept(
        [&queued[..], &stopped, &overtaken, &[Crash { power_cut: false }]].concat(),
    );
}
