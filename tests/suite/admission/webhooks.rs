use syncgate::admission::Authorizer;
use syncgate::admission::webhook::{self, Choice};

use super::*;

/// Changes to a webhook on everything in a namespace, and our choice for a v2 autoscaler with the label `tier: web`.
const CHOICES: &str = r#"
- [Call, {}]
- [Skip, {objectSelector: {matchLabels: {tier: other}}}]
- [Call, {objectSelector: {matchExpressions: [{key: other, operator: DoesNotExist}]}}]
- [Skip, {rules: [{apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [UPDATE, DELETE], scope: Namespaced}]}]
- [Converted, {rules: [{apiGroups: [autoscaling], apiVersions: [v1], resources: ["*/*"], operations: ["*"]}]}]
- [Skip, {rules: [{apiGroups: [autoscaling], apiVersions: [v1], resources: ["*"], operations: ["*"]}], matchPolicy: Exact}]
- [Skip, {matchConditions: [{name: a, expression: "object.absent == 1"}, {name: b, expression: "false"}]}]
- [Skip, {matchConditions: [{name: a, expression: "object.absent == 1"}], failurePolicy: Ignore}]
- [Call, {matchConditions: [{name: a, expression: "request.userInfo.username == 'engine' && namespaceObject == null"}]}]
- [RealWritesOnly, {matchConditions: [{name: a, expression: "!request.dryRun"}]}]
- [Failed, {matchConditions: [{name: a, expression: "object.absent == 1"}]}]
"#;

/// Registers one webhook for each change, each on a namespace of its own, and gives their namespaces and configurations.
fn register(
    plane: &ControlPlane,
    server: &Webhook,
    changes: impl Iterator<Item = (bool, Value)>,
) -> Vec<(String, Value)> {
    let configure = |(mutating, change)| {
        let namespace = plane.namespace("hooked");
        let make = if mutating { Webhook::mutating } else { Webhook::validating };
        let mut configuration = make(server, &format!("{namespace}.example.com"), &namespace);
        json_patch::merge(&mut configuration["webhooks"][0], &change);
        (namespace, configuration)
    };
    let (namespaces, configurations): (Vec<_>, Vec<_>) = changes.map(configure).unzip();
    for (manifest, stored) in configurations.iter().zip(plane.apply_all(&configurations)) {
        assert!(only_webhook(manifest).same_rules(&only_webhook(&stored)), "{manifest}");
    }
    namespaces.into_iter().zip(configurations).collect()
}

fn only_webhook(configuration: &Value) -> webhook::Webhook {
    webhook::Webhook::all_of(configuration).remove(0)
}

#[test]
fn webhooks_are_chosen_as_the_server_chooses() {
    let (plane, server, cases) = (ControlPlane::shared(), Webhook::start(|_| allow()), rows(CHOICES));
    let registered = register(plane, &server, cases.iter().map(|case| (false, case[1].clone())));
    for (case, (namespace, configuration)) in cases.iter().zip(registered) {
        let spec =
            json!({"maxReplicas": 2, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}});
        let fields = json!({"metadata": {"labels": {"tier": "web"}}, "spec": spec});
        let autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", &namespace, "web", fields);
        let choice =
            only_webhook(&configuration).choose(&Write::of(plane, &autoscaler).request(), &Authorizer::default());
        assert!(format!("{choice:?}").starts_with(case[0].text()), "{case}: {choice:?}");

        plane.dry_run(ENGINE, &autoscaler);
        let reply = plane.try_apply(ENGINE, &autoscaler);
        let calls: Vec<_> =
            server.take_calls().iter().map(|call| json!([call["dryRun"], call["kind"]["version"]])).collect();
        let expected = match &choice {
            Choice::Skip | Choice::Failed(_) => json!([]),
            Choice::Call => json!([[true, "v2"], [false, "v2"]]),
            Choice::Converted => json!([[true, "v1"], [false, "v1"]]),
            Choice::RealWritesOnly => json!([[false, "v2"]]),
        };
        assert_eq!(json!(calls), expected, "{case}");
        assert_eq!(!reply.is_ok(), matches!(choice, Choice::Failed(finding) if finding.is_error()), "{case}");
    }
}

#[test]
fn our_review_is_the_servers() {
    let (plane, server) = (ControlPlane::shared(), Webhook::start(|_| allow()));
    let rules = json!([{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["namespaces", "configmaps"], "operations": ["*"]}]);
    let [(namespace, configuration)] =
        register(plane, &server, [(false, json!({"rules": rules}))].into_iter()).try_into().unwrap();
    let labelled = json!({"metadata": {"labels": {"a": "b"}}});
    for object in
        [object("v1", "ConfigMap", &namespace, "new", json!({})), object("v1", "Namespace", "", &namespace, labelled)]
    {
        plane.dry_run(ENGINE, &object).ok();
        let [theirs] = server.take_calls().try_into().unwrap();
        let write =
            Write { object: theirs["object"].clone(), old: theirs["oldObject"].clone(), ..Write::of(plane, &object) };
        let webhook = only_webhook(&configuration);
        assert!(matches!(webhook.choose(&write.request(), &Authorizer::default()), Choice::Call));
        let ours = webhook.review(&write.request(), theirs["uid"].text());
        assert_eq!(ours["request"], as_we_know_it(theirs));
    }

    /// Without what the harness adds, and the one option that a check does not know.
    fn as_we_know_it(mut request: Value) -> Value {
        request.as_object_mut().unwrap().remove("httpPath");
        request["options"].as_object_mut().unwrap().remove("fieldValidation");
        request
    }
}

/// Whether the webhook mutates, its response, and what that amounts to. `operations` stands for an encoded patch.
const REPLIES: &str = r#"
- [false, {allowed: true, warnings: [one, two]}, allowed]
- [false, {allowed: false, status: {code: 200, reason: Reason}, warnings: [one]}, webhook-denied]
- [false, {}, webhook-denied]
- [false, {allowed: true, uid: other}, error]
- [false, {allowed: "true"}, error]
- [false, {allowed: true, patchType: JSONPatch, operations: []}, error]
- [true, {allowed: true, patchType: JSONPatch}, error]
- [true, {allowed: true, patchType: JSONPatch, operations: []}, allowed]
- [true, {allowed: true, patchType: MergePatch, operations: [{op: remove, path: /data/a}]}, error]
- [true, {allowed: true, patchType: JSONPatch, operations: [{op: copy, from: /data/a, path: /data/b}]}, allowed]
- [true, {allowed: true, patchType: JSONPatch, operations: [{op: replace, path: /data/absent, value: v}]}, allowed]
- [true, {allowed: true, patchType: JSONPatch, operations: [{op: remove, path: /data/absent}]}, webhook-failed]
- [true, {allowed: true, patchType: JSONPatch, operations: [{op: add, path: /metadata/labels/a, value: b}]}, webhook-failed]
"#;

#[test]
fn replies_mean_what_they_mean_to_the_server() {
    let response_for = |request: &Value| {
        let mut response: Value = serde_json::from_str(request["object"]["data"]["response"].text()).unwrap();
        if let Some(operations) = response.as_object_mut().unwrap().remove("operations") {
            response["patch"] = patch(operations)["patch"].take();
        }
        response
    };
    let (plane, server) = (ControlPlane::shared(), Webhook::start(response_for));
    let registered = register(plane, &server, [false, true].map(|mutating| (mutating, json!({}))).into_iter());
    for case in rows(REPLIES) {
        let (namespace, configuration) = &registered[usize::from(case[0].is_true())];
        let config =
            object("v1", "ConfigMap", namespace, "c", json!({"data": {"a": "v", "response": case[1].to_string()}}));
        let response = merged(json!({"uid": "uid"}), &response_for(&json!({"object": config})));
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
        let mut out = Vec::new();
        let result = only_webhook(configuration).read_reply(review.to_string().as_bytes(), "uid", &config, &mut out);
        let refusal = out.iter().find(|finding| finding.is_error());
        let ours = result.as_ref().map_or("error", |_| refusal.map_or("allowed", |finding| finding.code.name()));

        let reply = plane.dry_run(ENGINE, &config);
        let theirs = match reply.message() {
            _ if reply.is_ok() => "allowed",
            message if message.contains("denied the request") => "webhook-denied",
            message if message.contains("failed calling webhook") => "error",
            _ => "webhook-failed",
        };
        assert_eq!([ours, theirs], [case[2].text(); 2], "{case}: {}", reply.message());
        assert_eq!(out.iter().filter(|finding| finding.code == Code::ServerWarning).count(), reply.warnings().len());
        if reply.is_ok() {
            assert_eq!(result.unwrap().unwrap_or(config)["data"], reply.json()["data"], "{case}");
        }
    }
}
