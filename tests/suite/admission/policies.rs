use syncgate::admission::policy::{self, Binding, Params, Policy};
use syncgate::admission::{Authorizer, Question};
use syncgate::syntax::selector;

use super::*;

/// Changes to a policy on ConfigMaps and to its `Deny` binding, and what they make of one ConfigMap: `pass`, `deny`, or
/// the number of warnings. `says` is in the message of both the server and ours.
const CASES: &str = r#"
- {is: pass, policy: {validations: [{expression: "object.data.size == '3'"}]}}
- {is: deny, says: "failed expression: false"}
- {is: deny, says: static, policy: {validations: [{expression: "false", message: static, messageExpression: "string(object.absent)"}]}}
- {is: deny, says: "is 3", policy: {validations: [{expression: "false", messageExpression: "'is ' + object.data.size"}]}}
- {is: 2, binding: {validationActions: [Warn]}, policy: {validations: [{expression: "false"}, {expression: "true"}, {expression: "object.absent == 1"}]}}
- {is: pass, binding: {validationActions: [Audit]}}
- {is: deny, policy: {validations: [{expression: "object.absent == 1"}]}}
- {is: pass, policy: {failurePolicy: Ignore, validations: [{expression: "object.absent == 1"}]}}
- {is: deny, policy: {failurePolicy: Ignore, validations: [{expression: "object.absent == 1"}, {expression: "false"}]}}
- {is: pass, policy: {matchConditions: [{name: a, expression: "object.absent == 1"}, {name: b, expression: "false"}]}}
- {is: deny, policy: {validations: [{expression: "true"}], matchConditions: [{name: a, expression: "object.absent == 1"}]}}
- {is: pass, policy: {failurePolicy: Ignore, matchConditions: [{name: a, expression: "object.absent == 1"}]}}
- {is: deny, policy: {matchConditions: [{name: a, expression: "namespaceObject == null"}]}}
- {is: pass, policy: {validations: [{expression: "namespaceObject.metadata.labels['kubernetes.io/metadata.name'] == request.namespace"}]}}
- is: pass
  policy:
    validations:
    - expression: request.operation == 'CREATE' && oldObject == null && request.name == object.metadata.name
    - expression: request.userInfo.username == 'engine' && 'engines' in request.userInfo.groups && !has(request.subResource)
    - expression: request.kind.group == '' && request.resource.resource == 'configmaps' && request.requestKind.version == 'v1'
    - expression: request.options.kind == 'CreateOptions' && request.options.fieldManager == 'kubectl' && !request.dryRun
- is: pass
  policy:
    variables: [{name: broken, expression: object.absent}, {name: a, expression: int(object.data.size)}, {name: b, expression: variables.a * 2}]
    validations: [{expression: variables.b == 6}]
- {is: deny, binding: {validationActions: [Audit]}, policy: {auditAnnotations: [{key: k, valueExpression: "string(object.absent)"}]}}
- {is: pass, policy: {validations: [{expression: "authorizer.requestResource.check('delete').allowed()"}]}}
- {is: deny, policy: {validations: [{expression: "authorizer.serviceAccount('default', 'nobody').group('').resource('pods').check('get').allowed()"}]}}

- {is: pass, policy: {matchConstraints: {objectSelector: {matchLabels: {tier: other}}}}}
- {is: pass, policy: {matchConstraints: {namespaceSelector: {matchLabels: {tier: web}}}}}
- {is: pass, policy: {matchConstraints: {excludeResourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"]}]}}}
- {is: deny, policy: {matchConstraints: {excludeResourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: ["*"], resourceNames: [other]}]}}}
- {is: pass, binding: {matchResources: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [configmaps]}]}}}
- {is: pass, binding: {matchResources: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: ["*"], scope: Cluster}]}}}
- {is: pass, binding: {matchResources: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: ["*/status"]}]}}}
- {is: deny, binding: {matchResources: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: ["configmaps/*"]}]}}}

- {is: pass, params: null, policy: {validations: [{expression: "params == null"}]}}
- {is: pass, params: {name: large, parameterNotFoundAction: Deny}, policy: &bounded {validations: [{expression: "int(object.data.size) <= int(params.data.most)"}]}}
- {is: deny, params: {name: small, parameterNotFoundAction: Deny}, policy: *bounded}
- {is: 1, params: {selector: {matchLabels: {role: bound}}, parameterNotFoundAction: Deny}, policy: *bounded, binding: {validationActions: [Warn]}}
- {is: pass, params: {name: absent, parameterNotFoundAction: Allow}}
- {is: pass, params: {name: small, namespace: default, parameterNotFoundAction: Allow}}
- {is: deny, params: {name: absent, parameterNotFoundAction: Deny}, binding: {validationActions: [Warn]}}
- {is: pass, params: {name: absent, parameterNotFoundAction: Deny}, policy: {failurePolicy: Ignore}}
"#;

/// A policy that denies every write to a resource by objects with its name in their label `case`, and its binding.
fn pair(name: &str, rule: Value, policy: &Value, binding: &Value) -> [Value; 2] {
    let rule = merged(json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"]}), &rule);
    let matching = json!({"resourceRules": [rule], "objectSelector": {"matchLabels": {"case": name}}});
    let specs = [
        (
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": matching, "validations": [{"expression": "false"}]}),
            policy,
        ),
        ("ValidatingAdmissionPolicyBinding", json!({"policyName": name, "validationActions": ["Deny"]}), binding),
    ];
    specs.map(|(kind, spec, change)| {
        let spec = if change.is_null() { spec } else { merged(spec, change) };
        object("admissionregistration.k8s.io/v1", kind, "", name, json!({"spec": spec}))
    })
}

/// Evaluates as the engine does, with `answer` for access reviews.
fn judge(
    pair: &[Value; 2],
    write: &Write,
    params: &[Value],
    answer: impl Fn(&Question) -> Option<bool>,
) -> Vec<Finding> {
    let (policy, binding, request) = (Policy::compile(&pair[0]), Binding::compile(&pair[1]), write.request());
    if !policy::matches(&policy, &binding, &request) {
        return Vec::new();
    }
    assert!(policy::could_match(&policy, &write.kind));
    let mut found = Vec::new();
    if let Some(place) = binding.param_ref(&request, true) {
        let is_it = |param: &&Value| {
            let metadata = &param["metadata"];
            metadata["namespace"] == place.namespace
                && (metadata["name"] == place.name || selector::matches(&place.selector, &metadata["labels"]))
        };
        found.extend(params.iter().filter(is_it).cloned());
    }
    let params = if policy.param_kind.is_some() { Params::Found(&found, true) } else { Params::NotUsed };
    let authorizer = Authorizer::default();
    loop {
        let out = findings(|out| policy::evaluate(&policy, &binding, params, &request, &authorizer, out));
        let open = authorizer.take_open();
        if open.is_empty() {
            return out;
        }
        open.into_iter().for_each(|question| authorizer.answer(question.clone(), answer(&question)));
    }
}

#[test]
fn policies_decide_as_the_server_does() {
    let plane = ControlPlane::shared();
    let namespace = plane.namespace("policed");
    let config = |name: &str, labels, data| {
        object("v1", "ConfigMap", &namespace, name, json!({"metadata": {"labels": labels}, "data": data}))
    };
    let params = [("small", "1"), ("large", "9")]
        .map(|(name, most)| config(name, json!({"role": "bound"}), json!({"most": most})));
    let params = plane.apply_all(&params);
    let cases: Vec<_> = (rows(CASES).into_iter())
        .map(|mut case| {
            if let Some(reference) = case.get("params").cloned() {
                case["policy"]["paramKind"] = json!({"apiVersion": "v1", "kind": "ConfigMap"});
                case["binding"]["paramRef"] = reference;
            }
            (pair(&unique("policy"), json!({"resources": ["configmaps"]}), &case["policy"], &case["binding"]), case)
        })
        .collect();
    plane.apply_all(&cases.iter().flat_map(|(pair, _)| pair.clone()).collect::<Vec<_>>());

    for (pair, case) in &cases {
        let name = pair[0]["metadata"]["name"].text();
        let subject = config(name, json!({"case": name, "tier": "web"}), json!({"size": "3"}));
        let ours = judge(pair, &Write::of(plane, &subject), &params, |question| Some(question.user.is_none()));
        let theirs = plane.try_apply(ENGINE, &subject);
        let context = format!("{case}: {ours:?}\n{}", theirs.message());
        let outcome = |denied, warnings: usize| match (denied, warnings) {
            (true, _) => json!("deny"),
            (false, 0) => json!("pass"),
            (false, _) => json!(warnings),
        };
        assert_eq!(outcome(!theirs.is_ok(), theirs.warnings().len()), case["is"], "{context}");
        assert_eq!(outcome(ours.iter().any(Finding::is_error), ours.len()), case["is"], "{context}");
        let code = if theirs.is_ok() { Code::ServerWarning } else { Code::PolicyDenied };
        assert!(ours.iter().all(|finding| finding.by == name && finding.code == code), "{context}");
        if let Some(text) = case["says"].as_str() {
            assert!(theirs.message().contains(text) && ours[0].message.contains(text), "{context}");
        }
    }
}

fn subject(api_version: &str, kind: &str, fields: Value) -> Write {
    let fields = merged(json!({"metadata": {"labels": {"case": "p"}}}), &fields);
    Write::of(ControlPlane::shared(), &object(api_version, kind, "default", "subject", fields))
}

fn outcomes(findings: Vec<Finding>) -> Vec<(Severity, Code)> {
    findings.into_iter().map(|finding| (finding.severity, finding.code)).collect()
}

#[test]
fn what_we_cannot_evaluate_is_unverified() {
    let asks = json!({"failurePolicy": "Ignore", "validations": [{"expression": "authorizer.path('/').check('get').allowed()"}]});
    let asks = pair("p", json!({"resources": ["configmaps"]}), &asks, &Value::Null);
    let unanswered = judge(&asks, &subject("v1", "ConfigMap", json!({})), &[], |_| None);
    assert_eq!(outcomes(unanswered), [(Severity::Unverified, Code::EvaluationLimit)]);

    let autoscaler = subject("autoscaling/v2", "HorizontalPodAutoscaler", json!({"spec": {"maxReplicas": 2}}));
    for (expression, expected) in [
        ("object.spec.maxReplicas < 9", (Severity::Unverified, Code::NotChecked)),
        ("object.apiVersion != 'autoscaling/v1'", (Severity::Error, Code::PolicyDenied)),
    ] {
        let policy = json!({"validations": [{"expression": expression}]});
        let on_v1 = pair("p", json!({"apiGroups": ["autoscaling"], "resources": ["*"]}), &policy, &Value::Null);
        assert_eq!(outcomes(judge(&on_v1, &autoscaler, &[], |_| None)), [expected]);
    }
}

#[test]
fn a_message_cannot_show_a_secrets_value() {
    let validation = json!({"expression": "object.data.key != 'aHVudGVyMg=='", "message": "weak",
                            "messageExpression": "'weak: ' + object.data.key.substring(1)"});
    let leaky = pair("p", json!({"resources": ["secrets"]}), &json!({"validations": [validation]}), &Value::Null);
    let secret = subject("v1", "Secret", json!({"data": {"key": "aHVudGVyMg=="}}));
    let [finding] = judge(&leaky, &secret, &[], |_| None).try_into().unwrap();
    assert_eq!((finding.code, finding.message.as_str()), (Code::PolicyDenied, "weak: **"));
}
