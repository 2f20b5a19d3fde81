use syncgate::admission::{Question, rbac};

use super::*;

const HELD: &str = "
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [create, patch]}
- {apiGroups: [''], resources: [pods, pods/log], verbs: [get, list]}
- {apiGroups: [''], resources: [secrets], resourceNames: [one], verbs: [get]}
- {apiGroups: [apps], resources: ['*/scale'], verbs: ['*']}
- {apiGroups: [batch], resources: ['*'], verbs: [get]}";

const GRANTED: &str = "
- [true, {apiGroups: [''], resources: [pods, pods/log], verbs: [get, list, get]}]
- [true, {apiGroups: [''], resources: [pods], resourceNames: [any], verbs: [get]}]
- [true, {apiGroups: [''], resources: [secrets], resourceNames: [one], verbs: [get]}]
- [true, {apiGroups: [apps], resources: [deployments/scale, '*/scale'], verbs: ['*', update]}]
- [true, {apiGroups: [batch], resources: [jobs/status, '*'], verbs: [get]}]
- [false, {apiGroups: [''], resources: [secrets], verbs: [get]}]
- [false, {apiGroups: [''], resources: [pods/exec], verbs: [get]}]
- [false, {apiGroups: [''], resources: [pods], verbs: ['*']}]
- [false, {apiGroups: ['*'], resources: [pods], verbs: [get]}]
- [false, {apiGroups: [apps], resources: [deployments], verbs: [get]}]";

#[test]
fn a_role_escalates_exactly_when_one_of_its_questions_is_refused() {
    let plane = ControlPlane::shared();
    let (namespace, user) = (plane.namespace("rbac"), plane.new_user());
    plane.grant(&user, Some(&namespace), HELD);
    let held = json!({"rules": document(HELD)});
    for case in rows(GRANTED) {
        let role = object("rbac.authorization.k8s.io/v1", "Role", &namespace, "role", json!({"rules": [case[1]]}));
        let questions = rbac::questions(&role, &namespace);
        for question in &questions {
            let Question { verb, group, resource, subresource, namespace, name, .. } = question;
            let asked = json!({"verb": verb, "group": group, "resource": resource, "subresource": subresource,
                               "namespace": namespace, "name": name});
            let review = json!({"spec": {"resourceAttributes": asked}});
            let answer =
                plane.client(&user).post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review).ok();
            assert_eq!(answer["status"]["allowed"], rbac::allows(&held, question), "{question:?}");
        }
        assert_eq!(case[0], questions.iter().all(|question| rbac::allows(&held, question)), "{case}");
        assert_eq!(case[0], plane.dry_run(&user, &role).is_ok(), "{case}");
    }
}
