//! RBAC's rule against granting rights that one lacks.

use foldhash::HashSet;
use serde_json::Value;

use super::{
    Question, User,
    fields::{contains, covers},
};
use crate::syntax::Json;

/// A role's rights are the product of its lists, so a short one can name billions. The largest operators' roles name
/// about 2,000.
const MAX_RIGHTS: usize = 20_000;

/// The distinct access reviews that must all pass for a caller to hold a role's rules in a namespace
/// (`ConfirmNoEscalation`). A role that aggregates others takes every right, as does one with too many to list.
pub fn questions(role: &Value, namespace: &str) -> Vec<Question> {
    let mut rights: Vec<_> =
        role["rules"].items().iter().flat_map(|rule| rights_of(rule, namespace)).take(MAX_RIGHTS + 1).collect();
    if rights.len() > MAX_RIGHTS || !role["aggregationRule"]["clusterRoleSelectors"].items().is_empty() {
        let any = || String::from("*");
        let every = Question { verb: any(), ..Question::default() };
        let resources = Question { group: any(), resource: any(), namespace: namespace.into(), ..every.clone() };
        let urls = namespace.is_empty().then(|| Question { path: any(), ..every });
        return [resources].into_iter().chain(urls).collect();
    }
    let mut seen = HashSet::default();
    rights.retain(|right| seen.insert(right.clone()));
    rights
}

/// `BreakdownRule`
fn rights_of<'a>(rule: &'a Value, namespace: &'a str) -> impl Iterator<Item = Question> + 'a {
    let texts = move |field: &str| rule[field].items().iter().map(Json::text);
    let any_name = rule["resourceNames"].items().is_empty().then_some("");
    // Without this, a rule with no resources would take the product of its other lists to yield nothing.
    let groups = move || texts("apiGroups").take_while(move |_| !rule["resources"].items().is_empty());
    texts("verbs").flat_map(move |verb| {
        let on_resource = move |group: &'a str, resource: &'a str| {
            let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
            texts("resourceNames").chain(any_name).map(move |name| Question {
                verb: verb.into(),
                group: group.into(),
                resource: resource.into(),
                subresource: subresource.into(),
                namespace: namespace.into(),
                name: name.into(),
                ..Question::default()
            })
        };
        let on_resources = groups().flat_map(move |group| texts("resources").flat_map(move |r| on_resource(group, r)));
        let on_url = move |path: &str| Question { verb: verb.into(), path: path.into(), ..Question::default() };
        on_resources.chain(texts("nonResourceURLs").map(on_url))
    })
}

/// Whether a role's rules allow what is asked (`RuleAllows`). The role's namespace is the caller's to match.
pub fn allows(role: &Value, question: &Question) -> bool {
    let Question { verb, group, resource, subresource, name, path, .. } = question;
    let is_url = |pattern: &str| match pattern.ends_with('*') {
        true => path.starts_with(pattern.trim_end_matches('*')),
        false => pattern == path,
    };
    let is_resource = |pattern: &str| match pattern.split_once('/') {
        None => pattern == "*" || (pattern == resource && subresource.is_empty()),
        Some((parent, child)) => (parent == "*" || parent == resource) && child == subresource && !child.is_empty(),
    };
    role["rules"].items().iter().filter(|rule| covers(&rule["verbs"], verb)).any(|rule| {
        if !path.is_empty() {
            return rule["nonResourceURLs"].items().iter().map(Json::text).any(is_url);
        }
        covers(&rule["apiGroups"], group)
            && rule["resources"].items().iter().map(Json::text).any(is_resource)
            && (rule["resourceNames"].items().is_empty() || contains(&rule["resourceNames"], name))
    })
}

/// Whether a RoleBinding or ClusterRoleBinding names this user (`appliesToUser`).
pub fn binds(binding: &Value, user: &User) -> bool {
    binding["subjects"].items().iter().any(|subject| {
        let name = subject["name"].text();
        match subject["kind"].text() {
            "User" => user.username == name,
            "Group" => user.groups.iter().any(|group| group == name),
            "ServiceAccount" => {
                let stated = Some(subject["namespace"].text()).filter(|namespace| !namespace.is_empty());
                let namespace = stated.unwrap_or(binding["metadata"]["namespace"].text());
                user.username == User::service_account(namespace, name).username
            }
            _ => false,
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_role_with_too_many_rights_takes_them_all() {
        let many: Vec<_> = (0..1000).map(|number| number.to_string()).collect();
        let role = json!({"rules": [{"verbs": many, "apiGroups": many, "resources": many, "resourceNames": many}]});
        let [question] = questions(&role, "shop").try_into().unwrap();
        assert_eq!([question.verb, question.group, question.resource, question.namespace], ["*", "*", "*", "shop"]);
    }

    #[test]
    fn an_account_without_a_namespace_is_in_the_bindings() {
        let binding =
            json!({"metadata": {"namespace": "shop"}, "subjects": [{"kind": "ServiceAccount", "name": "ci"}]});
        assert!(binds(&binding, &User::service_account("shop", "ci")));
        assert!(!binds(&binding, &User::service_account("other", "ci")));
    }
}
