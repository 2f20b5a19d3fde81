//! What an AppProject permits.

use std::sync::Mutex;

use foldhash::HashMap;
use globset::{Glob, GlobMatcher};
use serde_json::Value;

use super::Destination;
use crate::finding::{Code, Finding};
use crate::syntax::{Identity, Json};

/// An AppProject.
#[derive(Debug)]
pub(super) struct Project {
    /// The reply of Argo CD's API: `project`, and its own `clusters`.
    detailed: Value,
    /// Each pattern that has been needed. One that is malformed matches nothing.
    globs: Mutex<HashMap<String, Option<GlobMatcher>>>,
}

impl Project {
    pub fn new(detailed: Value) -> Self {
        Self { detailed, globs: Mutex::default() }
    }

    fn rules(&self, name: &str) -> &Value {
        &self.detailed["project"]["spec"][name]
    }

    fn refusal(&self, what: String) -> Finding {
        let name = self.detailed["project"]["metadata"]["name"].text();
        Finding::new(Code::ProjectForbids, format!("the project {name} does not permit {what}"))
    }

    /// Why an object may not be synced, if so (`validateSyncPermissions`). Its namespace is defaulted already.
    pub fn refusal_of(&self, id: &Identity, namespaced: bool, destination: &Destination) -> Option<Finding> {
        let lists = |rules: &Value| {
            rules.items().iter().any(|rule| {
                self.matches(rule["kind"].text(), &id.kind)
                    && self.matches(rule["group"].text(), id.group())
                    && (namespaced || rule["name"].text().is_empty() || self.matches(rule["name"].text(), &id.name))
            })
        };
        let scope = if namespaced { "namespace" } else { "cluster" };
        let [allowed, denied] = ["Whitelist", "Blacklist"].map(|list| self.rules(&format!("{scope}Resource{list}")));
        if !(lists(allowed) || (namespaced && allowed.is_null())) || lists(denied) {
            return Some(self.refusal(format!("this {} among its {scope} resources", id.kind)).at("kind"));
        }
        let refusal = self.refusal_of_destination(destination, &id.namespace).filter(|_| namespaced);
        refusal.map(|finding| finding.at("metadata.namespace"))
    }

    /// `IsDestinationPermitted`.
    pub fn refusal_of_destination(&self, destination: &Destination, namespace: &str) -> Option<Finding> {
        let is_own = |cluster: &Value| cluster["name"] == *destination.name || cluster["server"] == *destination.server;
        let permitted = self.has_destination(destination, namespace)
            && (!self.rules("permitOnlyProjectScopedClusters").is_true()
                || self.detailed["clusters"].items().iter().any(is_own));
        (!permitted).then(|| self.refusal(format!("the namespace {namespace:?} of {}", destination.server)))
    }

    /// A rule that begins with `!` matches all else, and what it names is denied whatever other rules say.
    fn has_destination(&self, destination: &Destination, namespace: &str) -> bool {
        let mut permitted = false;
        for rule in self.rules("destinations").items() {
            // Whether the rule's field matches, and whether it denies.
            let judge = |field: &str, value: &str| {
                let is_known = !value.is_empty() || field == "namespace";
                match rule[field].text().strip_prefix('!') {
                    Some(pattern) if is_known && !self.matches(pattern, value) => (true, false),
                    Some(_) => (false, true),
                    None => (is_known && self.matches(rule[field].text(), value), false),
                }
            };
            let (name, name_denied) = judge("name", &destination.name);
            let (server, server_denied) = judge("server", &destination.server);
            let (inside, namespace_denied) = judge("namespace", namespace);
            if (name || server) && inside {
                permitted = true;
            } else if name_denied || (server_denied && inside) || (namespace_denied && server) {
                return false;
            }
        }
        permitted
    }

    /// The user that Argo CD impersonates for a destination (`deriveServiceAccountToImpersonate`).
    pub fn account(&self, destination: &Destination, namespace: &str, application_namespace: &str) -> Option<String> {
        let rule = self.rules("destinationServiceAccounts").items().iter().find(|rule| {
            self.matches(rule["server"].text(), &destination.server)
                && self.matches(rule["namespace"].text(), namespace)
        })?;
        let home = if namespace.is_empty() { application_namespace } else { namespace };
        let account = rule["defaultServiceAccount"].text();
        let (home, account) = account.split_once(':').unwrap_or((home, account));
        Some(format!("system:serviceaccount:{home}:{account}"))
    }

    fn matches(&self, pattern: &str, text: &str) -> bool {
        if pattern == "*" || !pattern.contains(['*', '?', '[', '{', '\\']) {
            return pattern == "*" || pattern == text;
        }
        let mut globs = self.globs.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let glob = globs.entry(pattern.into()).or_insert_with(|| Some(Glob::new(pattern).ok()?.compile_matcher()));
        glob.as_ref().is_some_and(|glob| glob.is_match(text))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn project(spec: Value) -> Project {
        Project::new(json!({"project": {"spec": spec}}))
    }

    fn east() -> Destination {
        Destination { server: "https://east.example.com".into(), name: "east".into(), version: None }
    }

    #[test]
    fn a_denying_rule_beats_an_allowing_one() {
        let permits =
            |rules: Value, namespace| project(json!({"destinations": rules})).has_destination(&east(), namespace);
        let all_but_system = json!([{"server": "*", "namespace": "*"}, {"server": "*", "namespace": "!kube-*"}]);
        assert!(permits(all_but_system.clone(), "shop") && !permits(all_but_system, "kube-system"));
        assert!(permits(json!([{"name": "e*", "namespace": "{shop,web}"}]), "web"));
        assert!(permits(json!([{"server": "https://*.example.com", "namespace": "*"}]), ""));
        assert!(!permits(json!([{"server": "*", "namespace": "*"}, {"name": "!east", "namespace": "*"}]), "shop"));
        assert!(!permits(json!([]), "shop"));
    }

    #[test]
    fn cluster_kinds_must_be_listed_and_namespaced_ones_need_not() {
        let project = project(json!({
            "destinations": [{"server": "*", "namespace": "*"}],
            "clusterResourceWhitelist": [{"group": "", "kind": "Namespace", "name": "team-*"}],
            "namespaceResourceBlacklist": [{"group": "*.k8s.io", "kind": "Role*"}],
        }));
        let permits = |api_version: &str, kind: &str, name: &str, namespaced| {
            let id = Identity {
                api_version: api_version.into(),
                kind: kind.into(),
                name: name.into(),
                namespace: "a".into(),
            };
            project.refusal_of(&id, namespaced, &east()).is_none()
        };
        assert!(permits("v1", "Namespace", "team-a", false) && permits("v1", "ConfigMap", "a", true));
        assert!(!permits("v1", "Namespace", "other", false) && !permits("v1", "Node", "team-a", false));
        assert!(!permits("rbac.authorization.k8s.io/v1", "RoleBinding", "a", true));
    }

    #[test]
    fn the_first_matching_rule_names_the_account() {
        let project = project(json!({"destinationServiceAccounts": [
            {"server": "*", "namespace": "shop", "defaultServiceAccount": "ops:deployer"},
            {"server": "*", "namespace": "*", "defaultServiceAccount": "local"},
        ]}));
        let account = |namespace| project.account(&east(), namespace, "argocd").unwrap();
        assert_eq!(account("shop"), "system:serviceaccount:ops:deployer");
        assert_eq!(account("web"), "system:serviceaccount:web:local");
        assert_eq!(account(""), "system:serviceaccount:argocd:local");
    }
}
