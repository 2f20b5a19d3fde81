//! The ResourceQuota plugin.

mod scope;
mod usage;

use serde_json::Value;

use super::{
    fields::{CONTAINER_LISTS, Container, key_path},
    resources::{Amounts, amounts},
};
use crate::{
    finding::{Code, Finding},
    schema::Kind,
    syntax::{Json, quantity::Quantity},
};
use scope::Scopes;

/// One quota, with what is used of it so far.
#[derive(Clone, Debug)]
pub struct Quota {
    /// Its name.
    pub name: String,
    hard: Amounts,
    used: Amounts,
    scopes: Scopes,
}

impl Quota {
    /// A stored quota: `status.hard` and `status.used`, or `spec.hard` and nothing used where it has no status.
    pub fn stored(quota: &Value) -> Self {
        let (staged, status) = (Self::staged(quota), &quota["status"]);
        match status["hard"].is_null() {
            true => staged,
            false => Self { hard: amounts(&status["hard"]), used: amounts(&status["used"]), ..staged },
        }
    }

    /// A quota as its controller will fill it in: `spec.hard`, with nothing used until objects are counted.
    pub fn staged(quota: &Value) -> Self {
        Self {
            name: quota["metadata"]["name"].text().into(),
            hard: amounts(&quota["spec"]["hard"]),
            used: Amounts::new(),
            scopes: Scopes::of(&quota["spec"]),
        }
    }

    /// The group and plural of each resource that it counts.
    pub fn resources(&self) -> Vec<(String, String)> {
        let mut resources: Vec<_> = self.hard.keys().filter_map(|name| usage::consumer_of(name)).collect();
        resources.sort_unstable();
        resources.dedup();
        resources.into_iter().map(|(group, plural)| (group.into(), plural.into())).collect()
    }

    /// Whether it counts objects of this kind.
    pub fn counts(&self, kind: &Kind) -> bool {
        self.hard.keys().any(|name| usage::consumer_of(name) == Some((&kind.group, &kind.plural)))
    }

    /// Appends why a defaulted object does not fit, `by` the quota's name. `old` is null for a new object.
    /// A Pod that lacks a request or limit that the quota tracks gets `missing-field` (`CheckRequest`).
    pub fn check(&self, kind: &Kind, object: &Value, old: &Value, out: &mut Vec<Finding>) {
        let resource = (kind.group.as_str(), kind.plural.as_str());
        if resource == ("", "pods") {
            // An update is judged only if it moves the Pod into the quota's scope.
            if !self.scopes.hold(resource, object) || self.scopes.hold(resource, old) {
                return;
            }
            self.check_stated(&object["spec"], out);
        }
        for (name, more) in self.change(resource, object, old).into_iter().filter(|(_, more)| more.sign() > 0) {
            let (hard, used) = (self.hard[&name], self.used.get(&name).copied().unwrap_or_default());
            if used + more > hard {
                let quota = &self.name;
                let message = format!(
                    "needs {more} more of {name}, but ResourceQuota {quota:?} allows {hard} and {used} would be in use by then"
                );
                out.push(Finding::new(Code::QuotaExceeded, message).by(quota));
            }
        }
    }

    /// Adds what `object` uses beyond `old`. A null `object` is a deletion.
    pub fn count(&mut self, group: &str, plural: &str, object: &Value, old: &Value) {
        for (name, more) in self.change((group, plural), object, old) {
            let used = self.used.entry(name).or_default();
            *used = (*used + more).max(Quantity::default());
        }
    }

    /// How much more `object` uses than `old` of each resource that this quota bounds.
    fn change(&self, resource: (&str, &str), object: &Value, old: &Value) -> Amounts {
        let mut change = Amounts::new();
        for (state, sign) in [(object, 1), (old, -1)] {
            if self.scopes.hold(resource, state) {
                for (name, amount) in usage::of(resource, state) {
                    if self.hard.contains_key(&name) {
                        *change.entry(name).or_default() += amount * sign;
                    }
                }
            }
        }
        change
    }

    /// Under a quota on CPU or memory each container must state its own, unless the Pod does (`Constraints`).
    fn check_stated(&self, spec: &Value, out: &mut Vec<Finding>) {
        if ["requests", "limits"].iter().any(|side| spec["resources"][side].entries().next().is_some()) {
            return;
        }
        for (side, resource) in [("requests", "cpu"), ("requests", "memory"), ("limits", "cpu"), ("limits", "memory")] {
            let name = format!("{side}.{resource}");
            if !(self.hard.contains_key(&name) || (side == "requests" && self.hard.contains_key(resource))) {
                continue;
            }
            for container in Container::all(spec, &CONTAINER_LISTS) {
                if container.value["resources"][side].get(resource).is_none() {
                    let (quota, container_name) = (&self.name, container.name());
                    let message =
                        format!("container {container_name:?} must set {name}: ResourceQuota {quota:?} counts it");
                    let field = key_path(container.path(&format!("resources.{side}")), resource);
                    out.push(Finding::new(Code::MissingField, message).by(quota).at(field));
                }
            }
        }
    }
}
