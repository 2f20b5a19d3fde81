//! The policies and webhooks in force at one step, each beside its live state, which is all that a dry-run sees.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use serde_json::Value;

use super::live::{ADMISSION, Live};
use super::staged::is_same;
use crate::admission::policy::{self, Binding, Policy};
use crate::admission::webhook::Webhook;
use crate::cluster::Error;
use crate::schema::Kind;
use crate::syntax::Json;

const POLICY: &str = "ValidatingAdmissionPolicy";
const BINDING: &str = "ValidatingAdmissionPolicyBinding";
const MUTATING: &str = "MutatingWebhookConfiguration";
const VALIDATING: &str = "ValidatingWebhookConfiguration";
const MUTATING_POLICY: &str = "MutatingAdmissionPolicy";
const KINDS: [&str; 5] = [POLICY, BINDING, MUTATING, VALIDATING, MUTATING_POLICY];

/// One webhook, before and at this step.
#[derive(Default)]
pub struct Hook {
    pub live: Option<Arc<Webhook>>,
    pub now: Option<Arc<Webhook>>,
    /// How many of our calls to it have failed in a row.
    pub failures: AtomicU32,
}

impl Hook {
    /// Whether the sync has added, changed or removed it.
    pub fn is_staged(&self) -> bool {
        !matches!((&self.live, &self.now), (Some(live), Some(now)) if Arc::ptr_eq(live, now))
    }

    /// The live webhook, if it still listens where it did. Only that one may be dialled.
    pub fn dialable(&self) -> Option<&Webhook> {
        self.live.as_deref().filter(|live| self.now.as_ref().is_some_and(|now| now.address == live.address))
    }

    pub fn could_match(&self, kind: &Kind) -> bool {
        self.live.iter().chain(&self.now).any(|webhook| webhook.could_match(kind))
    }

    pub fn name(&self) -> &str {
        self.now.as_ref().or(self.live.as_ref()).map_or("", |webhook| &webhook.name)
    }
}

/// The dynamic admission of a cluster. Each map is by name, which is the order in which the server calls webhooks.
#[derive(Default)]
pub struct Gates {
    pub policies: BTreeMap<String, Policy>,
    pub bindings: BTreeMap<String, Binding>,
    /// MutatingAdmissionPolicies, of which only the matching is known here.
    pub mutating_policies: BTreeMap<String, Policy>,
    mutating: BTreeMap<String, Vec<Hook>>,
    validating: BTreeMap<String, Vec<Hook>>,
    stored: BTreeMap<(&'static str, String), Arc<Value>>,
    /// The policies that the sync has added, changed or removed, or bound or unbound.
    pub changed_policies: BTreeSet<String>,
    /// Why the live ones are not all known.
    pub unknown: Option<Error>,
}

impl Gates {
    /// Lists the live ones.
    pub async fn load(live: &Live) -> Self {
        let lists = futures::future::join_all(KINDS.map(|kind| live.list((ADMISSION, kind), ""))).await;
        let mut gates = Self::default();
        for (kind, list) in KINDS.into_iter().zip(lists) {
            match list {
                Ok(objects) => objects.iter().for_each(|object| {
                    let name = object["metadata"]["name"].text();
                    gates.set(kind, name, Some(object), false);
                    gates.stored.insert((kind, name.into()), object.clone());
                }),
                Err(error) => gates.unknown = gates.unknown.or(Some(error)),
            }
        }
        gates
    }

    /// Applies one step of the sync. `None` deletes.
    pub fn stage(&mut self, kind: &str, name: &str, object: Option<&Value>) {
        let Some(kind) = KINDS.into_iter().find(|known| *known == kind) else { return };
        let stored = self.stored.remove(&(kind, name.into()));
        if !matches!((stored, object), (Some(stored), Some(object)) if is_same(&stored, object)) {
            self.set(kind, name, object, true);
        }
    }

    fn set(&mut self, kind: &str, name: &str, object: Option<&Value>, staged: bool) {
        fn put<T>(map: &mut BTreeMap<String, T>, name: &str, new: Option<T>) -> Option<T> {
            match new {
                Some(new) => map.insert(name.into(), new),
                None => map.remove(name),
            }
        }
        match kind {
            POLICY => {
                put(&mut self.policies, name, object.map(Policy::compile));
                self.changed_policies.extend(staged.then(|| name.into()));
            }
            MUTATING_POLICY => drop(put(&mut self.mutating_policies, name, object.map(Policy::compile))),
            BINDING => {
                let before = put(&mut self.bindings, name, object.map(Binding::compile));
                let bindings = before.iter().chain(self.bindings.get(name)).filter(|_| staged);
                self.changed_policies.extend(bindings.map(|binding| binding.policy.clone()));
            }
            _ => {
                let configurations = if kind == MUTATING { &mut self.mutating } else { &mut self.validating };
                let hooks = configurations.entry(name.into()).or_default();
                *hooks = paired(std::mem::take(hooks), object.map(Webhook::all_of).unwrap_or_default(), staged);
            }
        }
    }

    /// The mutating webhooks that could concern a kind, in the order of their calls.
    pub fn mutating<'a>(&'a self, kind: &'a Kind) -> impl Iterator<Item = &'a Hook> {
        self.mutating.values().flatten().filter(|hook| hook.could_match(kind))
    }

    /// The validating webhooks that could concern a kind.
    pub fn validating<'a>(&'a self, kind: &'a Kind) -> impl Iterator<Item = &'a Hook> {
        self.validating.values().flatten().filter(|hook| hook.could_match(kind))
    }

    /// The bound policies that could concern a kind.
    pub fn bound<'a>(&'a self, kind: &'a Kind) -> impl Iterator<Item = (&'a Policy, &'a Binding)> {
        let pairs = self.bindings.values().filter_map(|binding| Some((self.policies.get(&binding.policy)?, binding)));
        pairs.filter(|(policy, _)| policy::could_match(policy, kind))
    }

    /// Whether any policy or webhook could concern a kind.
    pub fn concern(&self, kind: &Kind) -> bool {
        self.bound(kind).next().is_some()
            || self.mutating(kind).chain(self.validating(kind)).next().is_some()
            || self.mutating_policies.values().any(|policy| policy::could_match(policy, kind))
    }
}

/// A configuration's new webhooks, each beside the live one of its name, and then the live ones that are gone.
fn paired(before: Vec<Hook>, webhooks: Vec<Webhook>, staged: bool) -> Vec<Hook> {
    let mut left: Vec<_> = before.into_iter().filter_map(|hook| hook.live).collect();
    let mut hooks = Vec::new();
    for webhook in webhooks.into_iter().map(Arc::new) {
        let position = left.iter().position(|live| live.name == webhook.name);
        let live = if staged { position.map(|position| left.remove(position)) } else { Some(webhook.clone()) };
        // A manifest usually leaves the CA bundle to an injector, so that does not count as a change.
        let unchanged = live.clone().filter(|live| live.address == webhook.address && live.same_rules(&webhook));
        hooks.push(Hook { live, now: unchanged.or(Some(webhook)), ..Hook::default() });
    }
    hooks.extend(left.into_iter().map(|live| Hook { live: Some(live), ..Hook::default() }));
    hooks
}
