//! What the server demands of policies, bindings and webhook configurations.

use std::collections::BTreeSet;

use syncgate::admission::policy;

use super::*;

/// Asserts that each change to a valid object is refused at the same fields here and by the server.
fn agree(kind: &str, valid: &str, changes: &str, wrap: fn(Value) -> Value) {
    let plane = ControlPlane::shared();
    let mut disagreements = Vec::new();
    for change in rows(changes) {
        let fields_of_it = wrap(merged(document(valid), &change));
        let object = object("admissionregistration.k8s.io/v1", kind, "", "judged", fields_of_it);
        let ours = findings(|out| policy::validate(&Write::of(plane, &object).kind, &object, release(), out));
        let reply =
            plane.client(ENGINE).post(&format!("{}?dryRun=All", plane.collection_of(&object).unwrap()), &object);
        assert!(reply.is_ok() || reply.status == 422, "{change}: {}", reply.message());
        let status = reply.json();
        // The server reports a fault of two fields at both, in the same words.
        let mut causes = status["details"]["causes"].items().to_vec();
        causes.dedup_by(|a, b| {
            a["message"] == b["message"]
                && ["exclusive", "at least one item"].iter().any(|words| a["message"].text().contains(words))
        });
        let theirs: BTreeSet<_> = causes.iter().map(|cause| cause["field"].text()).collect();
        // Either side may name a field more exactly than the other.
        let ours = fields(&ours);
        let is_near = |a: &str, b: &str| a.starts_with(b) || b.starts_with(a);
        if !(ours.iter().all(|a| theirs.iter().any(|b| is_near(a, b)))
            && theirs.iter().all(|b| ours.iter().any(|a| is_near(a, b))))
        {
            disagreements.push(format!("{change}: ours {ours:?}, theirs {}", status["message"]));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

#[test]
fn policies() {
    let valid = "
matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}
validations: [{expression: 'true'}]";
    let changes = r#"
- {}
- {failurePolicy: Maybe}
- {matchConstraints: null}
- {matchConstraints: {resourceRules: []}}
- {matchConstraints: {matchPolicy: Near, objectSelector: {matchExpressions: [{key: a, operator: In}]}}}
- {matchConstraints: {excludeResourceRules: [{resourceNames: [a, a, b/c]}]}}
- {validations: null}
- {validations: null, auditAnnotations: [{key: k, valueExpression: "'v'"}]}
- {auditAnnotations: [{key: k, valueExpression: "1"}, {key: k, valueExpression: "null"}, {key: a/b, valueExpression: " "}]}
- {validations: [{expression: "1 +"}, {expression: "1"}, {expression: " "}, {expression: "nosuch()"}]}
- {validations: [{expression: "object.spec.ready"}]}
- {validations: [{expression: "object.nosuch == 1 && oldObject == null"}]}
- {validations: [{expression: "request.nosuch == 1"}, {expression: "namespaceObject.metadata.name == 1"}]}
- {validations: [{expression: "params.a == 1"}]}
- {validations: [{expression: "params.a == 1"}], paramKind: {apiVersion: v1, kind: ConfigMap}}
- {paramKind: {apiVersion: a/b/c, kind: Not_A_Kind}}
- {paramKind: {}}
- {validations: [{expression: "true", message: "a\nb"}, {expression: "true", message: " "}, {expression: "true &&\ntrue"}]}
- {validations: [{expression: "true", reason: Gone}, {expression: "true", reason: Unauthorized}]}
- {validations: [{expression: "true", messageExpression: "1"}, {expression: "true", messageExpression: "object.metadata.name"}]}
- {validations: [{expression: "true", messageExpression: "authorizer.path('/').check('get').reason()"}]}
- {auditAnnotations: [{key: k, valueExpression: "authorizer.path('/').check('get').reason()"}]}
- variables: [{name: a, expression: "1"}, {name: b, expression: "variables.a + 1"}]
  validations: [{expression: "variables.b == 2", messageExpression: "string(variables.b)"}]
- {variables: [{name: a, expression: "variables.b"}, {name: b, expression: "1"}]}
- {variables: [{name: a, expression: "1"}], validations: [{expression: "variables.a == 'one'"}]}
- {variables: [{name: a-b, expression: "1"}, {name: in, expression: "1"}]}
- {variables: [{name: a, expression: "1"}, {name: a, expression: "2"}]}
- {variables: [{name: a, expression: "true"}], matchConditions: [{name: m, expression: "variables.a"}]}
- {matchConditions: [{name: m, expression: "true"}, {name: m, expression: "1"}, {name: "a b", expression: "true"}]}
"#;
    agree("ValidatingAdmissionPolicy", valid, changes, |spec| json!({"spec": spec}));
}

#[test]
fn bindings() {
    let changes = "
- {}
- {policyName: null, validationActions: null}
- {policyName: Not_A_Name}
- {validationActions: [Deny, Warn]}
- {validationActions: [Audit, Audit]}
- {validationActions: [Refuse]}
- {paramRef: {name: p}}
- {paramRef: {parameterNotFoundAction: Deny}}
- {paramRef: {name: p, parameterNotFoundAction: Maybe}}
- {paramRef: {name: p, selector: {}, parameterNotFoundAction: Allow}}
- {paramRef: {selector: {}, namespace: Not_A_Name, parameterNotFoundAction: Allow}}
- {matchResources: {}}
- {matchResources: {resourceRules: [{}]}}";
    agree(
        "ValidatingAdmissionPolicyBinding",
        "{policyName: p, validationActions: [Deny]}",
        changes,
        |spec| json!({"spec": spec}),
    );
}

#[test]
fn webhook_configurations() {
    let valid = "{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: 'https://localhost'}}";
    let changes = "
- {}
- {name: example.com}
- {name: null, sideEffects: null, admissionReviewVersions: null}
- {sideEffects: Some, failurePolicy: Maybe, timeoutSeconds: 31}
- {timeoutSeconds: 0}
- {admissionReviewVersions: [v2]}
- {admissionReviewVersions: [v2, v1beta1]}
- {admissionReviewVersions: [v1, v1]}
- {clientConfig: null}
- {clientConfig: {url: 'http://localhost'}}
- {clientConfig: {url: 'https:///path'}}
- {clientConfig: {url: 'https://user@localhost'}}
- {clientConfig: {url: 'https://localhost/path?a=b'}}
- {clientConfig: {service: {name: a, namespace: b}}}
- {clientConfig: {url: null, service: {name: a, namespace: b, path: /a.b/c-d/}}}
- {clientConfig: {url: null, service: {name: a, namespace: b, path: /a_b, port: 0}}}
- {clientConfig: {url: null, service: {name: a, namespace: b, path: a}}}
- {clientConfig: {url: null, service: {}}}
- {rules: [{}]}
- {rules: [{apiGroups: ['*', apps], apiVersions: [''], resources: [pods], operations: ['*', PATCH], scope: Local}]}
- {rules: [{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: ['*', pods]}]}
- {rules: [{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [pods, '*']}]}
- {rules: [{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: ['*', pods/log]}]}
- {rules: [{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [pods, '*/*']}]}
- {rules: [{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [pods/*, pods/log, '*/scale', a/scale]}]}
- {rules: [{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [pods/log, pods/*]}]}
- {namespaceSelector: {matchLabels: {'a b': c}}}
- {matchConditions: [{name: a, expression: 'params == null'}, {name: b, expression: 'variables.a'}]}
- {matchConditions: [{name: a, expression: \"authorizer.path('/').check('get').allowed()\"}]}";
    for kind in ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"] {
        agree(kind, valid, changes, |webhook| json!({"webhooks": [webhook]}));
    }
}
