//! What an offline check takes the cluster to hold, and the settings of a run.

use super::*;

fn offline(flags: &[&str], live: &[Value], objects: &[Value]) -> Run {
    let folder = Scratch::create();
    let file = folder.path().join("live.yaml");
    std::fs::write(&file, manifest(live)).unwrap();
    Check::offline().args(flags).args(["--live", file.to_str().unwrap()]).run(&manifest(objects))
}

#[test]
fn what_objects_name_is_taken_to_exist_and_an_unknown_kind_is_unverified() {
    let pod = pod("worker", json!({"serviceAccountName": "runner", "priorityClassName": "urgent"}));
    offline(&["-n", "anywhere"], &[], &[pod]).is(Verdict::Accepted);
    let unknown = [queue("example.com", "q", json!({}))];
    offline(&[], &[], &unknown).object("Queue", "q").is(Verdict::Unverified).has(Code::MissingSchema, "kind");
    offline(&["--allow-missing-schemas"], &[], &unknown).is(Verdict::Accepted);
    offline(&[], &[], &[queue("apps", "q", json!({}))]).is(Verdict::Rejected);
}

#[test]
fn live_manifests_give_schemas_policies_and_the_previous_revision() {
    let group = "example.com";
    let fixed = json!({"class": {"type": "string", "x-kubernetes-validations": [{"rule": "self == oldSelf"}]}});
    let mut live = vec![crd(group, fixed), queue(group, "q", json!({"class": "a"})), deployment("web", json!({}))];
    live.extend(policy("never", "configmaps", &["false"], json!({})));
    // Server-side apply leaves the defaulted `rollingUpdate` in place, which `Recreate` forbids.
    let recreated = with(&deployment("web", json!({})), json!({"spec": {"strategy": {"type": "Recreate"}}}));
    let objects = [
        queue(group, "q", json!({"class": "b"})),
        queue(group, "new", json!({"class": "b"})),
        config_map("a"),
        recreated,
    ];
    let run = offline(&[], &live, &objects);
    run.object("Queue", "q").has(Code::RuleFailed, "spec.class");
    run.object("Queue", "new").is(Verdict::Accepted);
    run.object("ConfigMap", "a").has_by(Code::PolicyDenied, "never");
    run.object("Deployment", "web").is(Verdict::Rejected);
    offline(&["--apply", "client"], &live, &objects).object("Deployment", "web").is(Verdict::Accepted);
    offline(&[], &live, &[crd(group, json!({}))]).is(Verdict::Unsafe);
}

#[test]
fn pods_are_judged_at_the_end_of_their_wave() {
    let [policy, binding] = policy("zz-no-pods", "pods", &["false"], json!({}));
    let sync =
        |wave| offline(&[], &[], &[deployment("web", json!({})), in_wave(wave, &policy), in_wave(wave, &binding)]);
    sync(0).object("Deployment", "web").is(Verdict::Unsafe).has_by(Code::PodsRefused, "zz-no-pods");
    sync(1).is(Verdict::Accepted);
}

#[test]
fn a_pod_that_is_invalid_by_itself_is_found_with_nothing_to_guard_pods() {
    let padded = deployment("padded", json!({"containers": [{"name": "app", "image": "app:1\n"}]}));
    let set = |name: &str| with(&deployment(name, json!({})), json!({"kind": "StatefulSet"}));
    // With its hash, a set's name must fit in a label.
    let (longest, too_long) = ("a".repeat(52), "a".repeat(53));
    let run = offline(&[], &[], &[padded, set(&longest), set(&too_long)]);
    run.object("Deployment", "padded")
        .is(Verdict::Unsafe)
        .has(Code::PodsRefused, "spec.template.spec.containers[0].image");
    run.object("StatefulSet", &longest).is(Verdict::Accepted);
    run.object("StatefulSet", &too_long).is(Verdict::Unsafe);
}

#[test]
fn a_skipped_or_waived_object_still_stages_and_cannot_waive_a_ban() {
    let group = "example.com";
    let waive =
        |codes: &str, object: &Value| with(object, json!({"metadata": {"annotations": {"syncgate.io/waive": codes}}}));
    let misspelt = with(&crd(group, json!({})), json!({"sepc": {}}));
    let custom = queue(group, "q", json!({}));
    offline(&[], &[], &[misspelt.clone(), custom.clone()]).object("Queue", "q").has(Code::CrdRejected, "kind");
    offline(&[], &[], &[waive("unknown-field", &misspelt), custom.clone()]).is(Verdict::Accepted);
    let run = offline(&["--skip", "CustomResourceDefinition"], &[], &[misspelt, custom]);
    assert_eq!(run.is(Verdict::Accepted).report.objects.len(), 1);
    offline(&["--forbid", "v1/ConfigMap"], &[], &[waive("forbidden-kind", &config_map("a"))]).is(Verdict::Rejected);
}
