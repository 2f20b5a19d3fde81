//! Asking who an identity is and what it may do. Reviews are POSTs, but the server stores none.

use serde_json::{Value, json};

use super::transport::Request;
use super::{Cluster, Error};
use crate::admission::{Question, User};
use crate::syntax::Json;

impl Cluster {
    /// Who the cluster takes this identity for.
    pub async fn whoami(&self) -> Result<User, Error> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let request = Request::post("/apis/authentication.k8s.io/v1/selfsubjectreviews", &review);
        let reply: Value = self.send(request).await?.json()?;
        let user = serde_json::from_value::<User>(reply["status"]["userInfo"].clone()).unwrap_or_default();
        if user.username.is_empty() { Err(Error::Unauthenticated) } else { Ok(user) }
    }

    /// Asks an access review.
    pub async fn may(&self, question: &Question) -> Result<bool, Error> {
        let Question { user, verb, group, resource, subresource, namespace, name, path } = question;
        let mut spec = if path.is_empty() {
            json!({"resourceAttributes": {"verb": verb, "group": group, "resource": resource,
                                          "subresource": subresource, "namespace": namespace, "name": name}})
        } else {
            json!({"nonResourceAttributes": {"verb": verb, "path": path}})
        };
        let mut kind = "SelfSubjectAccessReview";
        if let Some(user) = user {
            kind = "SubjectAccessReview";
            spec["user"] = json!(user.username);
            spec["uid"] = json!(user.uid);
            spec["groups"] = json!(user.groups);
            spec["extra"] = json!(user.extra);
        }
        let path = format!("/apis/authorization.k8s.io/v1/{}s", kind.to_lowercase());
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": kind, "spec": spec});
        let reply: Value = self.send(Request::post(&path, &review)).await?.json()?;
        Ok(reply["status"]["allowed"].is_true())
    }
}
