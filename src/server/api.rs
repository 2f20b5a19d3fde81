//! The sync API.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::StatusCode;
use http::header::CONTENT_TYPE;

use super::caller::Caller;
use super::metrics::Door;
use super::pending::{Key, Record};
use super::refusal::Refusal;
use super::{GROUP, Server, body, query};
use crate::admission::Question;
use crate::engine;
use crate::finding::Verdict;

const OPENAPI: &str = include_str!("openapi.json");
/// As long as the name of a Kubernetes object.
const MAX_NAME_BYTES: usize = 253;

pub(super) fn routes() -> Router<Arc<Server>> {
    Router::new()
        .route("/v1/check", post(async |State(server), caller, request| check(server, caller, None, request).await))
        .route("/v1/syncs/{name}", get(report).put(stage).delete(unstage))
        .route("/v1/openapi.json", get(async |_: Caller| json(StatusCode::OK, OPENAPI.into())))
}

fn json(status: StatusCode, body: Vec<u8>) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], body).into_response()
}

/// Checks the manifests in the body as the caller. With a key, the sync stays pending.
async fn check(server: Arc<Server>, caller: Caller, key: Option<Key>, request: Request) -> Result<Response, Refusal> {
    let options = query::decode(request.uri().query(), &[])?;
    let content_type = request.headers().get(CONTENT_TYPE).cloned();
    let place = server.checks.place(Door::Api)?;
    let (bytes, memory) = server.bodies.checks.read(request.into_body()).await?;
    let shared = server.clone();
    let job = async move || {
        let _memory = memory;
        let waive = options.waive.clone();
        let sync = engine::Sync { sources: body::sources(content_type, bytes).await?, options, ..Default::default() };
        let checked = shared.checks.check(Door::Api, &caller.name, sync, &caller.cluster).await?;
        let report = serde_json::to_vec(&checked.report).expect("a report is plain data");
        if let Some(key) = key {
            shared.syncs.put(Record::new(key, &report, checked.crds, waive)?).await?;
        }
        let accepted = checked.report.verdict == Verdict::Accepted;
        Ok(json(if accepted { StatusCode::OK } else { StatusCode::UNPROCESSABLE_ENTITY }, report))
    };
    server.checks.run(place, job).await
}

/// The caller's own sync of this name, if RBAC lets it use the verb on that name.
async fn own_sync(caller: &Caller, verb: &str, name: String) -> Result<Key, Refusal> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if name.len() > MAX_NAME_BYTES || !name.bytes().all(is_plain) {
        let rule = format!("a sync's name has at most {MAX_NAME_BYTES} letters, digits, dots, dashes and underscores");
        return Err(Refusal::BadRequest(rule));
    }
    let (verb, group, resource) = (verb.into(), GROUP.into(), "syncs".into());
    caller.require(&Question { verb, group, resource, name: name.clone(), ..Question::default() }).await?;
    Ok(Key { owner: caller.name.clone(), name })
}

fn absent(key: &Key) -> Refusal {
    Refusal::NotFound(format!("{} has no pending sync named {}", key.owner, key.name))
}

async fn stage(
    State(server): State<Arc<Server>>,
    caller: Caller,
    Path(name): Path<String>,
    request: Request,
) -> Result<Response, Refusal> {
    let key = own_sync(&caller, "update", name).await?;
    check(server, caller, Some(key), request).await
}

async fn report(
    State(server): State<Arc<Server>>,
    caller: Caller,
    Path(name): Path<String>,
) -> Result<Response, Refusal> {
    let key = own_sync(&caller, "get", name).await?;
    let record = match server.syncs.get(&key).await? {
        Some(own) => own,
        None => {
            let published = server.syncs.get(&Key::published(&key.name)).await?.ok_or_else(|| absent(&key))?;
            match caller.require(&published.readers.as_ref().ok_or_else(|| absent(&key))?.question()).await {
                Err(Refusal::Forbidden(_)) => return Err(absent(&key)),
                outcome => outcome.map(|()| published)?,
            }
        }
    };
    let place = server.checks.place(Door::Api)?;
    server.checks.run(place, async move || Ok(json(StatusCode::OK, record.report()?))).await
}

async fn unstage(
    State(server): State<Arc<Server>>,
    caller: Caller,
    Path(name): Path<String>,
) -> Result<StatusCode, Refusal> {
    let key = own_sync(&caller, "delete", name).await?;
    if server.syncs.delete(&key).await? { Ok(StatusCode::NO_CONTENT) } else { Err(absent(&key)) }
}
