//! The Argo CD gate, with real Argo CD. It is slow to start, so one instance serves all scenarios, several at a time.
//! `SYNCGATE_TEST_SCENARIO` picks those whose name holds that text.

mod applying;
mod gaps;
mod kinds;
mod trust;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::time::Instant;

use self::world::World;
use crate::support::argocd::in_own_network;
use crate::support::{ControlPlane, wait_until};

const AT_ONCE: usize = 4;

type Scenario = (&'static str, fn(&World));

macro_rules! scenarios {
    ($($scenario:path),* $(,)?) => { vec![$((stringify!($scenario), $scenario as fn(&World))),*] };
}

#[test]
fn gates_real_syncs() {
    in_own_network(|| {
        let plane = ControlPlane::start();
        let world = World::start(&plane);
        let together = scenarios![
            gaps::a_waiting_sync_is_answered_once_by_its_background_check,
            trust::other_clusters_are_mapped_or_checked_offline,
            applying::a_stalled_diff_is_predicted,
            kinds::manual,
            kinds::automated,
            kinds::dry_run,
            kinds::selective,
            kinds::local,
            kinds::multi_source,
            kinds::from_the_command_line,
            applying::options_follow_the_operation_and_then_the_object,
            applying::the_namespace_is_created_with_its_metadata,
            applying::a_prune_can_be_denied,
            applying::hidden_values_never_refuse_a_secret,
            applying::a_kind_that_may_come_later_is_unverified,
            gaps::each_hole_is_unverified,
            gaps::the_label_selects_the_mode,
            gaps::a_slow_check_lets_the_sync_go_ahead,
            trust::the_project_comes_first,
            trust::a_reply_holds_no_live_value,
        ];
        let mut failed = run(&world, together);
        // It changes a setting of all Applications.
        failed.extend(run(&world, scenarios![trust::the_projects_account_is_impersonated]));
        assert!(failed.is_empty(), "these scenarios failed: {failed:#?}");

        let is_event = |write: &String| write.starts_with("create /api/v1/namespaces/argocd/events");
        let writes = plane.real_writes(&world.gate_user);
        assert!(writes.iter().all(is_event), "the gate writes only Events: {writes:#?}");
        wait_until("all checks to end", || world.gate.metric("syncgate_checks_running") == 0.0);
        assert_eq!(world.gate.metric("syncgate_panics_total"), 0.0);
    });
}

/// Returns the names of those that fail.
fn run(world: &World, mut scenarios: Vec<Scenario>) -> Vec<&'static str> {
    let wanted = std::env::var("SYNCGATE_TEST_SCENARIO").unwrap_or_default();
    scenarios.retain(|(name, _)| name.contains(&wanted));
    let (queue, failed) = (Mutex::new(scenarios.into_iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    let work = || {
        while let Some((name, scenario)) = next() {
            let started = Instant::now();
            let passed = catch_unwind(AssertUnwindSafe(|| scenario(world))).is_ok();
            println!("{name}: {} in {:.1?}", if passed { "ok" } else { "FAILED" }, started.elapsed());
            failed.lock().unwrap().extend((!passed).then_some(name));
        }
    };
    std::thread::scope(|scope| (0..AT_ONCE).for_each(|_| _ = scope.spawn(work)));
    failed.into_inner().unwrap()
}
