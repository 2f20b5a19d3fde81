//! ValidatingAdmissionPolicies, with their parameters as this step sees them.

use serde_json::Value;

use super::Attempt;
use crate::admission::Request;
use crate::admission::policy::{self, Binding, Params, Policy};
use crate::cluster::Error;
use crate::engine::mask;
use crate::engine::served::Lookup;
use crate::engine::view::NamespaceState;
use crate::finding::{Code, Finding};
use crate::syntax::{selector, split_api_version};

/// A policy and one of its bindings.
pub type Bound<'a> = (&'a Policy, &'a Binding);

impl Attempt<'_> {
    /// Whether the denial of a policy of this name may be out of date.
    pub(super) async fn is_policy_stale(&self, name: &str, state: NamespaceState) -> Result<bool, Error> {
        match self.view.gates.policies.get(name) {
            Some(policy) => self.is_out_of_date(policy, state).await,
            None => Ok(self.view.gates.changed_policies.contains(name)),
        }
    }

    /// Whether a dry-run may get another answer from a policy than the real write.
    pub(super) async fn is_out_of_date(&self, policy: &Policy, state: NamespaceState) -> Result<bool, Error> {
        let view = self.view;
        if view.gates.changed_policies.contains(&policy.name)
            || state != NamespaceState::Untouched
            || self.misleads(policy.reads())
        {
            return Ok(true);
        }
        match &policy.param_kind {
            Some((api_version, kind)) => view.has_changed_kind((split_api_version(api_version).0, kind)).await,
            None => Ok(false),
        }
    }

    pub(super) async fn evaluate(
        &self,
        (policy, binding): Bound<'_>,
        request: &Request<'_>,
        out: &mut Vec<Finding>,
    ) -> Result<(), Error> {
        if !policy.constrains(request) {
            return Ok(());
        }
        let matches = policy::matches(policy, binding, request);
        let mut objects = Vec::new();
        let params = match &policy.param_kind {
            None => Params::NotUsed,
            Some((api_version, kind)) => match &*self.view.lookup(api_version, kind).await {
                Lookup::Unknown(finding) if finding.is_error() => Params::UnknownKind,
                _ if !matches => return Ok(()),
                Lookup::Served(served) => {
                    let of = (split_api_version(api_version).0, kind.as_str());
                    objects = self.params(of, binding.param_ref(request, served.kind.namespaced)).await?;
                    Params::Found(&objects, served.kind.namespaced)
                }
                _ => {
                    let message = format!("the policy's parameters are of the kind {kind}, whose CRD is not known");
                    out.push(Finding::new(Code::NotChecked, message).by(&policy.name));
                    return Ok(());
                }
            },
        };
        if !matches && !matches!(params, Params::UnknownKind) {
            return Ok(());
        }
        let evaluate = |authorizer: &_| {
            let mut found = Vec::new();
            policy::evaluate(policy, binding, params, request, authorizer, &mut found);
            found
        };
        let mut found = self.with_authorizer(true, evaluate).await?;
        if policy.param_kind.as_ref().is_some_and(|(_, kind)| kind == "Secret") {
            mask::mask(&mut found, &objects.iter().collect::<Vec<_>>());
        }
        out.append(&mut found);
        Ok(())
    }

    async fn params(&self, of: (&str, &str), place: Option<policy::ParamRef>) -> Result<Vec<Value>, Error> {
        let Some(place) = place else { return Ok(Vec::new()) };
        let objects = if place.name.is_empty() {
            let mut all = self.view.list(of, &place.namespace).await?;
            all.retain(|object| selector::matches(&place.selector, &object["metadata"]["labels"]));
            all
        } else {
            self.view.get(of, &place.namespace, &place.name).await?.into_iter().collect()
        };
        Ok(objects.iter().map(|object| Value::clone(object)).collect())
    }
}
