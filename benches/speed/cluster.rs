//! `syncgate check` against a real API server, as an ordinary user.

use std::sync::{LazyLock, Once};
use std::time::Duration;

use rayon::prelude::*;
use serde_json::{Value, json};

use crate::definitions::{operator_crd, route, route_crd};
use crate::measure::{Job, race};
use crate::peers;
use crate::support::objects::object;
use crate::support::{ControlPlane, ENGINE, PlaneOptions, Scratch, USERS, Webhook, allow, unique};
use crate::table::{REQUESTS, Table, count, target};
use crate::workload::{Inputs, Mix};

/// How many CRDs a crowded cluster has.
pub const INSTALLED_CRDS: usize = 200;

/// The user whose requests are counted. Nobody else's are audited, so the log slows no timed run.
const COUNTED: &str = USERS[0];

/// The control plane of all benchmarks.
pub fn plane() -> &'static ControlPlane {
    static PLANE: LazyLock<ControlPlane> = LazyLock::new(|| {
        let audit = json!({
            "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["ResponseStarted", "ResponseComplete"],
            "rules": [{"level": "Metadata", "users": [COUNTED]}],
        });
        let folder = Scratch::create();
        let flag = format!("--audit-policy-file={}", folder.write("audit.json", audit.to_string()).display());
        ControlPlane::start_with(PlaneOptions { flags: vec![flag], ..PlaneOptions::default() })
    });
    &PLANE
}

pub fn beside_kubectl(inputs: &Inputs, table: &mut Table) {
    let (plane, objects) = (plane(), inputs.applications(1000, Mix::Builtin));
    let namespace = plane.namespace("timed");
    let ours = Job::against(plane, ENGINE, &objects).arg("--namespace").arg(&namespace);
    let theirs = peers::kubectl_apply(plane, &objects).arg("--dry-run=server").arg("--namespace").arg(&namespace);
    let [our_time, their_time] = race([&ours, &theirs]);
    table.beside("Cluster, 1,000 objects", our_time, ("kubectl", Some(their_time)), 2.0);

    let webhook = Webhook::start(|_| {
        std::thread::sleep(Duration::from_millis(20));
        allow()
    });
    let configuration = [webhook.validating("slow.example.com", &namespace)];
    plane.apply_all(&configuration);
    table.beside("Cluster, 1,000 objects, a webhook of 20 ms", ours.seconds(), ("kubectl", Some(theirs.once())), 10.0);
    plane.delete_all(&configuration);
}

pub fn growth(inputs: &Inputs, table: &mut Table) {
    let plane = plane();
    table.growth("objects, cluster", 200, |objects| {
        Job::against(plane, ENGINE, &inputs.applications(objects, Mix::Builtin))
    });

    // In a Namespace of the same sync no dry-run reaches these webhooks, so syncgate calls them itself.
    let (webhook, mut configurations) = (Webhook::start(|_| allow()), Vec::new());
    table.growth("webhooks over 40 objects, cluster", 3, |webhooks| {
        let namespace = unique("staged");
        let added =
            Vec::from_iter((0..webhooks).map(|_| webhook.validating(&(unique("hook") + ".example.com"), &namespace)));
        plane.apply_all(&added);
        configurations.extend(added);
        let staged =
            inputs.file_of([json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})]);
        Job::against(plane, ENGINE, &inputs.applications(40, Mix::Builtin))
            .arg(staged)
            .arg("--namespace")
            .arg(namespace)
    });
    plane.delete_all(&configurations);

    table.growth("stored objects behind a CRD change", 200, |stored| {
        let group = unique("stored") + ".example.com";
        plane.apply_all(&[route_crd(&group, 16)]);
        let template = route(&group, "default", "");
        create_all(stored, |number| {
            let mut route = template.clone();
            route["metadata"]["name"] = format!("route-{number}").into();
            route
        });
        Job::against(plane, ENGINE, &inputs.file_of([route_crd(&group, 8)]))
    });
}

pub fn requests(inputs: &Inputs, table: &mut Table) {
    let plane = plane();
    plane.grant(COUNTED, None, "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]");
    let requests_for = |path: &std::path::Path| {
        let before = plane.audited_writes(COUNTED).len();
        Job::against(plane, COUNTED, path).once();
        plane.audited_writes(COUNTED).len() - before
    };
    let config_maps = |maps: usize| {
        inputs
            .file_of((0..maps).map(|number| object("v1", "ConfigMap", "default", &format!("map-{number}"), json!({}))))
    };
    let alone = requests_for(&config_maps(1));
    let more = requests_for(&config_maps(101)) - alone;
    table.row(REQUESTS, &["100 more ConfigMaps", &count(more), &target("one each", more <= 100)]);
    let [few, many] = [4, 404].map(|objects| requests_for(&inputs.applications(objects, Mix::Builtin)));
    let goal = target("one each, and one for each Pod", many - few <= 500);
    table.row(REQUESTS, &["400 more objects, 100 of them Deployments", &count(many - few), &goal]);

    install_crds();
    let crowded = requests_for(&config_maps(1));
    table.row(REQUESTS, &["One ConfigMap, with start-up", &count(alone), ""]);
    table.row(
        REQUESTS,
        &["The same with 200 more CRDs installed", &count(crowded), &target("no more", crowded <= alone)],
    );
}

/// Installs [`INSTALLED_CRDS`] CRDs, each in a group of its own.
pub fn install_crds() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        create_all(INSTALLED_CRDS, operator_crd);
        plane().await_crd(&plane().apply_all(&[operator_crd(INSTALLED_CRDS - 1)])[0]);
    });
}

/// Creates objects of one kind in one namespace.
fn create_all(objects: usize, object_of: impl Fn(usize) -> Value + Sync) {
    let (client, path) = (plane().admin(), plane().collection_of(&object_of(0)).expect("a served kind"));
    (0..objects).into_par_iter().for_each(|number| {
        let reply = client.post(&path, &object_of(number));
        assert!(reply.is_ok(), "{}", reply.message());
    });
}
