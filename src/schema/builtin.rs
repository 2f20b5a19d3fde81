//! The embedded schemas of built-in kinds.
//!
//! `tools/schemas/generate.py` writes both tables from what real API servers publish. Each line starts with a key and
//! the first and last release that it holds for, so what releases share is stored once.

mod lifecycle;
mod newer;
mod refusal;

use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock, OnceLock};

use foldhash::HashMap;

use super::openapi::{Definitions, Served};
use super::{Kind, Node, Origin};
use crate::syntax::Version;

/// The oldest embedded release.
pub const OLDEST: Version = Version(29);
/// The newest embedded release.
pub const NEWEST: Version = Version(37);
/// The newest release that the tests verify against a real API server. Later ones are derived from `k8s-openapi`.
pub const DEFAULT: Version = Version(34);

const KINDS: &str = include_str!("builtin/kinds.tsv");
const DEFINITIONS: &str = include_str!("builtin/definitions.tsv");

/// The kinds that one release serves by default.
#[derive(Debug)]
pub struct Builtins {
    version: Version,
    /// By kind. Few kinds have more than one version.
    served: HashMap<&'static str, Vec<Served>>,
    definitions: Definitions,
}

impl Builtins {
    /// The embedded release nearest to `version`.
    pub fn nearest(version: Version) -> &'static Self {
        const COUNT: usize = (NEWEST.0 - OLDEST.0 + 1) as usize;
        static RELEASES: [OnceLock<Builtins>; COUNT] = [const { OnceLock::new() }; COUNT];
        let version = version.clamp(OLDEST, NEWEST);
        RELEASES[usize::from(version.0 - OLDEST.0)].get_or_init(|| Self::index(version))
    }

    /// The release that this is.
    pub fn version(&self) -> Version {
        self.version
    }

    /// A served kind.
    pub fn kind(&self, api_version: &str, kind: &str) -> Option<&Arc<Kind>> {
        let served = self.served.get(kind)?.iter().find(|served| served.api_version == api_version)?;
        Some(served.kind(&self.definitions))
    }

    /// The schema of `metadata`, which custom resources have too.
    pub fn object_meta(&self) -> &Arc<Node> {
        &self.kind("v1", "ConfigMap").expect("every release serves ConfigMaps").schema.properties["metadata"]
    }

    /// The API version and name of every served kind, in order.
    pub fn names(&self) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
        let version = self.version;
        let served = LISTINGS.iter().filter(move |listing| listing.is_served_in(version));
        served.map(|listing| (listing.api_version, listing.kind))
    }

    /// Finds a release's lines. No JSON is parsed until a kind is asked for.
    fn index(version: Version) -> Self {
        let mut served = HashMap::<_, Vec<_>>::default();
        for listing in LISTINGS.iter().filter(|listing| listing.releases.contains(&version)) {
            if let State::Served { plural, namespaced, status_subresource, definition } = listing.state {
                served.entry(listing.kind).or_default().push(Served {
                    api_version: listing.api_version.into(),
                    kind: listing.kind.into(),
                    plural: plural.into(),
                    namespaced,
                    status_subresource,
                    deprecation: lifecycle::deprecation(listing.api_version, listing.kind, version),
                    definition: definition.into(),
                    compiled: OnceLock::new(),
                });
            }
        }
        let lines = lines(DEFINITIONS).filter(|(_, releases, _)| releases.contains(&version));
        let sources = lines.map(|(name, _, json)| (name.into(), json.into())).collect();
        Self { version, served, definitions: Definitions::new(sources, Origin::Builtin) }
    }
}

/// What some releases have of one version of one kind.
struct Listing {
    api_version: &'static str,
    kind: &'static str,
    releases: RangeInclusive<Version>,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Served {
        plural: &'static str,
        namespaced: bool,
        status_subresource: bool,
        definition: &'static str,
    },
    /// An alpha or beta version that a flag of the server turns on.
    Off,
    /// A request or a view, such as TokenReview, which cannot be applied.
    Unstored,
}

impl Listing {
    fn is_served(&self) -> bool {
        matches!(self.state, State::Served { .. })
    }

    fn is_served_in(&self, version: Version) -> bool {
        self.is_served() && self.releases.contains(&version)
    }
}

static LISTINGS: LazyLock<Vec<Listing>> = LazyLock::new(|| {
    let listings = lines(KINDS).map(|(key, releases, rest)| {
        let (api_version, kind) = key.split_once(' ').expect("the generator writes an API version and a kind");
        let state = match rest.split('\t').collect::<Vec<_>>()[..] {
            ["served", plural, scope, status, definition] => State::Served {
                plural,
                namespaced: scope == "namespaced",
                status_subresource: status == "status",
                definition,
            },
            ["off"] => State::Off,
            _ => State::Unstored,
        };
        Listing { api_version, kind, releases, state }
    });
    listings.collect()
});

/// Each line's key, its releases and the rest of it.
fn lines(table: &'static str) -> impl Iterator<Item = (&'static str, RangeInclusive<Version>, &'static str)> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', table.as_bytes()).map(move |end| {
        let mut columns = table[std::mem::replace(&mut start, end + 1)..end].trim_ascii_end().splitn(4, '\t');
        let mut column = || columns.next().expect("the generator writes four columns");
        let release = |minor: &str| Version(minor.parse().expect("the generator writes releases as numbers"));
        (column(), release(column())..=release(column()), column())
    })
}

#[cfg(test)]
mod tests;
