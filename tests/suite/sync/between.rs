//! What objects claim from each other, and what the sync engine's options change.

use super::*;

fn quota(most: &str) -> Value {
    core("ResourceQuota", "maps", json!({"spec": {"hard": {"count/configmaps": most}}}))
}

fn service(name: &str, spec: Value) -> Value {
    core("Service", name, json!({"spec": with(&json!({"ports": [{"port": 80}]}), spec)}))
}

fn on_node_port(name: &str, port: u16) -> Value {
    service(name, json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]}))
}

#[test]
fn quotas_add_up_with_what_is_live() {
    let plane = ControlPlane::shared_with_controllers();
    let check =
        |place: &str, objects: &[Value]| Check::against(plane, ENGINE).args(["-n", place]).run(&manifest(objects));
    let maps = [config_map("a"), config_map("b")];

    // A full controller manager publishes this ConfigMap in every namespace, where it counts. The test's leaves it out.
    let new = unique("quota");
    let root = |place: &str| with(&config_map("kube-root-ca.crt"), json!({"metadata": {"namespace": place}}));
    plane.apply_all(&[root("kube-public")]);
    let run = check(&new, &[&[namespace(&new, json!({})), quota("2")], &maps[..]].concat());
    run.object("ConfigMap", "a").is(Verdict::Accepted);
    run.object("ConfigMap", "b").is(Verdict::Rejected).has_by(Code::QuotaExceeded, "maps");

    let place = plane.namespace("quota");
    let live = with(&quota("1"), json!({"metadata": {"namespace": place}}));
    plane.apply_all(&[root(&place), live.clone()]);
    wait_until("the quota to be counted", || plane.get(&live).unwrap()["status"]["used"]["count/configmaps"] == "1");
    check(&place, &maps).object("ConfigMap", "a").has_by(Code::QuotaExceeded, "maps");
    // Over its quota, an object can be updated but not recreated.
    let kept = config_map("kube-root-ca.crt");
    check(&place, &[quota("0"), kept.clone()]).is(Verdict::Accepted);
    let recreated = with_options("Force=true,Replace=true", &kept);
    check(&place, std::slice::from_ref(&recreated)).is(Verdict::Accepted);
    check(&place, &[quota("0"), recreated]).object("ConfigMap", "kube-root-ca.crt").has_by(Code::QuotaExceeded, "maps");
    check(&place, &[&[quota("3")], &maps[..]].concat()).is(Verdict::Accepted);
}

#[test]
fn node_ports_and_cluster_ips_have_one_holder() {
    let place = ControlPlane::shared().namespace("ports");
    install(&place, &[on_node_port("holder", 30011), service("fixed", json!({"clusterIP": "127.77.0.211"}))]);
    let objects = [
        on_node_port("a", 30012),
        on_node_port("b", 30012),
        on_node_port("c", 30011),
        on_node_port("d", 8080),
        service("e", json!({"clusterIP": "127.77.0.211"})),
        on_node_port("holder", 30011),
    ];
    let run = check(&place, &objects);
    run.object("Service", "a").is(Verdict::Accepted);
    run.object("Service", "holder").is(Verdict::Accepted);
    for name in ["b", "c", "d"] {
        run.object("Service", name).is(Verdict::Rejected).has(Code::AddressTaken, "spec.ports[0].nodePort");
    }
    run.object("Service", "e").has(Code::AddressTaken, "spec.clusterIP");
    check(&place, &[in_wave(-1, &on_node_port("holder", 30013)), on_node_port("c", 30011)]).is(Verdict::Accepted);
}

#[test]
fn a_taken_crd_name_and_an_object_twice_are_unsafe() {
    let (place, group) = (ControlPlane::shared().namespace("twice"), group());
    install("", &[crd(&group, json!({}))]);
    let rival = with(
        &crd(&group, json!({})),
        json!({"metadata": {"name": format!("lines.{group}")}, "spec": {"names": {"plural": "lines"}}}),
    );
    let changed = with(&config_map("lost"), json!({"data": {"mode": "slow"}}));
    let run = check(&place, &[rival, config_map("lost"), changed, config_map("same"), config_map("same")]);
    run.object("CustomResourceDefinition", &format!("lines.{group}"))
        .is(Verdict::Unsafe)
        .has(Code::NameConflict, "spec.names.kind");
    run.object("ConfigMap", "lost").is(Verdict::Unsafe).has(Code::DuplicateObject, "metadata.name");
    run.object("ConfigMap", "same").is(Verdict::Accepted).has(Code::DuplicateObject, "metadata.name");
}

#[test]
fn the_storage_limit_agrees_with_etcd() {
    let (plane, group) = (ControlPlane::shared(), group());
    let place = plane.namespace("size");
    install("", &[crd(&group, json!({"text": {"type": "string"}}))]);
    for (size, verdict) in [(1_500_000, Verdict::Accepted), (1_600_000, Verdict::Rejected)] {
        let large = with(
            &queue(&group, &format!("q{size}"), json!({"text": "x".repeat(size)})),
            json!({"metadata": {"namespace": place}}),
        );
        check(&place, std::slice::from_ref(&large)).is(verdict);
        assert_eq!(plane.try_apply(ENGINE, &large).status == 201, verdict == Verdict::Accepted);
    }
}

#[test]
fn an_immutable_change_passes_where_the_engine_recreates() {
    let place = ControlPlane::shared().namespace("force");
    install(&place, &[deployment("web", json!({}))]);
    let labels = json!({"matchLabels": {"v": "2"}});
    let moved = with(
        &deployment("web", json!({})),
        json!({"spec": {"selector": labels, "template": {"metadata": {"labels": {"v": "2"}}}}}),
    );
    for options in ["Prune=false", "Replace=true", "ServerSideApply=false"] {
        check(&place, &[with_options(options, &moved)])
            .object("Deployment", "web")
            .says(Code::ImmutableField, "selector");
    }
    for options in ["Replace=true,Force=true", "ServerSideApply=false,Force=true"] {
        check(&place, &[with_options(options, &moved)]).is(Verdict::Accepted);
        let invalid = with(&moved, json!({"spec": {"replicas": -1}}));
        check(&place, &[with_options(options, &invalid)])
            .object("Deployment", "web")
            .has(Code::InvalidValue, "spec.replicas")
            .lacks(Code::ImmutableField);
    }
}

#[test]
fn a_conflict_refuses_only_where_it_is_not_forced() {
    let place = ControlPlane::shared().namespace("owner");
    install(&place, &[config_map("shared")]);
    let changed = [with(&config_map("shared"), json!({"data": {"mode": "slow"}}))];
    check(&place, &changed).is(Verdict::Accepted);
    let run = check_with(&place, &["--engine", "helm"], &changed);
    assert_eq!(run.object("ConfigMap", "shared").is(Verdict::Rejected).0.findings[0].code, Code::FieldConflict);
}

#[test]
fn an_object_for_which_nothing_is_sent_is_not_refused() {
    let plane = ControlPlane::shared();
    let (place, hook, file) = (plane.namespace("idle"), needs_team(), plane.folder().path().join(unique("idle")));
    let (by_client, by_server) = ([config_map("client")], [deployment("server", json!({}))]);
    std::fs::write(&file, manifest(&by_client)).unwrap();
    assert!(plane.kubectl(ADMIN).args(["apply", "-n", &place, "-f"]).arg(&file).output().unwrap().status.success());
    install(&place, &by_server);
    install("", &[hook.validating(&hook_name(), &place)]);

    check_with(&place, &["--apply", "client"], &by_client).is(Verdict::Accepted);
    check_with(&place, &["--apply", "client"], &[with(&by_client[0], json!({"data": {"more": "1"}}))])
        .is(Verdict::Rejected);
    check(&place, &by_server).is(Verdict::Rejected);
    let only_changed = ["--sync-option", "ApplyOutOfSyncOnly=true"];
    check_with(&place, &only_changed, &by_server).is(Verdict::Accepted);
    check_with(&place, &only_changed, &[deployment("server", json!({"hostname": "new"}))]).is(Verdict::Rejected);
}

#[test]
fn one_priority_class_is_the_default_and_a_sync_can_hand_that_on() {
    // A default class would reach the Pods of other tests.
    let plane = ControlPlane::start();
    let class = |name: &str, is_default: bool| {
        objects::object(
            "scheduling.k8s.io/v1",
            "PriorityClass",
            "",
            name,
            json!({"value": 1, "globalDefault": is_default}),
        )
    };
    let check = |objects: &[Value]| Check::against(&plane, ENGINE).run(&manifest(objects));
    let run = check(&[class("a", true), class("b", true)]);
    run.object("PriorityClass", "a").is(Verdict::Accepted);
    run.object("PriorityClass", "b").is(Verdict::Rejected).has(Code::InvalidValue, "globalDefault");

    plane.apply_all(&[class("a", true)]);
    wait_until("the server to refuse a second default", || !plane.dry_run(ENGINE, &class("b", true)).is_ok());
    check(&[class("b", true)]).is(Verdict::Rejected);
    check(&[class("a", false), in_wave(1, &class("b", true))]).is(Verdict::Accepted);
}
