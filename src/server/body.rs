//! Request bodies: read within limits of size, memory and time, and split into sources.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Request};
use http::HeaderValue;
use http::header::CONTENT_TYPE;
use http_body_util::BodyExt;
use percent_encoding::percent_decode_str;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::args::Limits;
use super::refusal::Refusal;
use crate::manifest::Source;

const MIB: usize = 1 << 20;
/// An object and its old self at the API server's 3 MiB each, and room for the rest of the review.
const MAX_REVIEW_BYTES: usize = 7 * MIB;
/// Memory for the reviews in progress from one kind of caller: thousands of usual ones, or nine of the largest.
const REVIEW_BUDGET: usize = 64 * MIB;
/// The slowest upload, in bytes a second: 100 MB in under seven minutes.
const MIN_RATE: f64 = 256.0 * 1024.0;
/// Five times as many files as a sync of 20,000 objects can need.
const MAX_FILES: usize = 100_000;

/// A share of memory for each kind of body, so that no caller can use up the API server's.
pub(super) struct Bodies {
    pub checks: Budget,
    pub engine_reviews: Budget,
    pub api_server_reviews: Budget,
}

impl Bodies {
    pub fn new(limits: &Limits) -> Self {
        let budget = |max_bytes, total, limit_name| Budget {
            max_bytes,
            limit_name,
            free: Arc::new(Semaphore::new(total)),
            read_timeout: limits.read_timeout,
        };
        let largest = usize::from(limits.max_request_mib) * MIB;
        let reviews = || budget(MAX_REVIEW_BYTES, REVIEW_BUDGET, "the limit on a review");
        Self {
            // Small checks still fit beside the largest.
            checks: budget(largest, largest + largest / 4, "--max-request-mib"),
            engine_reviews: reviews(),
            api_server_reviews: reviews(),
        }
    }
}

pub(super) struct Budget {
    max_bytes: usize,
    limit_name: &'static str,
    free: Arc<Semaphore>,
    read_timeout: Duration,
}

impl Budget {
    /// Reads a whole body. It counts against the budget until the permit is dropped.
    pub async fn read(&self, mut body: Body) -> Result<(Vec<u8>, OwnedSemaphorePermit), Refusal> {
        let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        let mut held = self.reserve(declared, 0)?;
        let mut bytes = Vec::with_capacity(declared);
        let started = Instant::now();
        while !body.is_end_stream() {
            let deadline = started + self.read_timeout + Duration::from_secs_f64(bytes.len() as f64 / MIN_RATE);
            let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(|_| self.too_slow())? else { break };
            let frame = frame.map_err(|error| Refusal::BadRequest(format!("the body broke off: {error}")))?;
            let Some(data) = frame.data_ref() else { continue };
            if bytes.len() + data.len() > held.num_permits() {
                held.merge(self.reserve(bytes.len() + data.len(), held.num_permits())?);
            }
            bytes.extend_from_slice(data);
        }
        Ok((bytes, held))
    }

    fn reserve(&self, size: usize, held: usize) -> Result<OwnedSemaphorePermit, Refusal> {
        let (limit, name) = (self.max_bytes / MIB, self.limit_name);
        let more = (u32::try_from(size - held).ok().filter(|_| size <= self.max_bytes))
            .ok_or_else(|| Refusal::TooLarge(format!("the body is larger than {limit} MiB ({name})")))?;
        (self.free.clone().try_acquire_many_owned(more))
            .map_err(|_| Refusal::Overloaded(format!("other requests fill the memory set aside for bodies ({name})")))
    }

    fn too_slow(&self) -> Refusal {
        Refusal::TooSlow(format!("the body fell {:?} behind 256 KiB a second (--read-timeout)", self.read_timeout))
    }
}

/// The manifests in a body: one source for each part of a multipart form, or else one for the whole.
pub(super) async fn sources(content_type: Option<HeaderValue>, bytes: Vec<u8>) -> Result<Vec<Arc<Source>>, Refusal> {
    let is_form =
        |value: &HeaderValue| value.as_bytes().get(..10).is_some_and(|start| start.eq_ignore_ascii_case(b"multipart/"));
    let Some(content_type) = content_type.filter(is_form) else { return Ok(vec![Source::new("request", bytes)]) };
    let malformed = |reason: String| Refusal::BadRequest(format!("the multipart body is malformed: {reason}"));

    let mut request = Request::new(Body::from(bytes));
    request.headers_mut().insert(CONTENT_TYPE, content_type);
    DefaultBodyLimit::disable().apply(&mut request);
    let mut form = Multipart::from_request(request, &()).await.map_err(|error| malformed(error.body_text()))?;
    let mut files = Vec::new();
    while let Some(part) = form.next_field().await.map_err(|error| malformed(error.body_text()))? {
        if files.len() == MAX_FILES {
            return Err(Refusal::TooLarge(format!("the body has more than {MAX_FILES} files")));
        }
        let name = part.file_name().or(part.name()).unwrap_or("request");
        let name = percent_decode_str(name).decode_utf8_lossy().into_owned();
        let content = part.bytes().await.map_err(|error| malformed(error.body_text()))?;
        files.push((name, content.to_vec()));
    }
    // The form's buffer goes first, so that a large body is never in memory three times.
    drop(form);
    Ok(files.into_iter().map(|(name, content)| Source::new(name, content)).collect())
}
