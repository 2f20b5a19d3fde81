//! `apply_defaults` against the objects that dry-runs return.

use fastrand::Rng;
use serde_json::Value;
use syncgate::native::apply_defaults;
use syncgate::plan::ApplyMode;
use syncgate::syntax::Json;

use super::server::Server;
use super::{in_parallel, mutate};
use crate::support::{Reply, test_count, test_seed};

/// What the server adds from its own state, or in admission.
const ADDED_BY_CLUSTER: [&str; 22] = [
    "deprecated.daemonset.template.generation",
    "/metadata/creationTimestamp",
    "/metadata/finalizers",
    "/metadata/generation",
    "/metadata/managedFields",
    "/metadata/uid",
    "/status",
    "/spec/clusterIP",
    "/spec/healthCheckNodePort",
    "/spec/ipFamilies",
    "/nodePort",
    "controller-uid",
    "/spec/selector",
    "/creationTimestamp",
    "/spec/preemptionPolicy",
    "/spec/priority",
    "/spec/serviceAccount",
    "/spec/tolerations",
    "/spec/topologySpreadConstraints",
    "kube-api-access",
    "kubernetes.io/serviceaccount",
    "container.apparmor",
];

/// Appends each place where two values differ.
fn differences(path: &str, ours: &Value, theirs: &Value, out: &mut Vec<String>) {
    let is_container = |value: &Value| value.is_object() || value.is_array();
    if ours == theirs {
    } else if ours.is_array() && theirs.is_array() {
        for index in 0..ours.items().len().max(theirs.items().len()) {
            differences(&format!("{path}/{index}"), &ours[index], &theirs[index], out);
        }
    } else if is_container(ours) && is_container(theirs) {
        let names: std::collections::BTreeSet<_> =
            ours.entries().chain(theirs.entries()).map(|(name, _)| name).collect();
        names.into_iter().for_each(|name| differences(&format!("{path}/{name}"), &ours[name], &theirs[name], out));
    } else {
        let difference = format!("{path}: we have {ours}, the server {theirs}");
        if !ADDED_BY_CLUSTER.iter().any(|added| difference.contains(added)) {
            out.push(difference);
        }
    }
}

#[test]
fn defaults_are_the_servers() {
    let server = Server::shared();
    let compare = |number: u64| {
        let mut rng = Rng::with_seed(test_seed() + number);
        let mut manifest = server.seeds[number as usize % server.seeds.len()].manifest.clone();
        // Each seed goes once as it is, and then with more and more left out.
        for _ in 0..(number as usize / server.seeds.len()) % 4 {
            mutate::thin(&mut manifest, &mut rng);
        }
        let reply = (!manifest["metadata"]["name"].text().is_empty())
            .then(|| server.dry_run(&manifest, None, ApplyMode::Server));
        let theirs = reply.filter(Reply::is_ok)?.json();
        let kind = server.kind(&manifest);
        apply_defaults(kind, &mut manifest, server.version);
        let mut again = manifest.clone();
        apply_defaults(kind, &mut again, server.version);
        assert_eq!(again, manifest, "defaulting twice changes the object");
        let mut found = Vec::new();
        differences(&format!("{} {}", kind.kind, manifest["metadata"]["name"]), &manifest, &theirs, &mut found);
        Some(found)
    };
    let count = test_count(400).max(server.seeds.len() as u64);
    let compared: Vec<_> = in_parallel(count, compare).into_iter().flatten().collect();
    let found: std::collections::BTreeSet<_> = compared.iter().flatten().collect();
    println!("Kubernetes {}: the defaults of {} objects compared", server.version, compared.len());
    assert!(compared.len() >= server.seeds.len() && found.is_empty(), "{found:#?}");
}
