//! Judging a CRD's names, versions and settings (`ValidateCustomResourceDefinition` and its `Update`).

use foldhash::HashSet;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

use super::structure;
use crate::finding::{Code, Finding};
use crate::syntax::formats::{self, Url};
use crate::syntax::{FieldPath, Json, Trail, Version, names};

const APPROVAL: &str = "api-approved.kubernetes.io";
const MAX_SELECTABLE_FIELDS: usize = 8;
/// Before this release `selectableFields` is behind a gate that is off, and is dropped.
const SELECTABLE_FIELDS: Version = Version(31);
/// From this release an established CRD's conversion hook must have a usable CA bundle.
const CHECKED_CA_BUNDLE: Version = Version(31);

/// Appends the faults for which the server would refuse this CRD, apart from those of its metadata and field types.
pub fn validate(crd: &Value, old: Option<&Value>, version: Version, out: &mut Vec<Finding>) {
    let mut judge = Judge { release: version, out };
    let (spec, at) = (&crd["spec"], &Trail::Root.field("spec"));
    judge.names(crd, at);
    judge.approval(crd, old);
    judge.choice(spec, "scope", &["Namespaced", "Cluster"], at);
    judge.versions(spec, old, &at.field("versions"));
    judge.conversion(&spec["conversion"], old, &at.field("conversion"));
    if spec["preserveUnknownFields"].is_true() && !old.is_some_and(|old| old["spec"]["preserveUnknownFields"].is_true())
    {
        let message = "cannot be true; set x-kubernetes-preserve-unknown-fields in the schema instead";
        judge.fault(&at.field("preserveUnknownFields"), message);
    }
    if let Some(old) = old {
        judge.update(crd, old);
    }
}

/// Collects the faults of one CRD.
pub(super) struct Judge<'a> {
    pub release: Version,
    pub out: &'a mut Vec<Finding>,
}

impl Judge<'_> {
    pub fn fault(&mut self, at: &Trail<'_>, message: impl Into<String>) {
        self.out.push(Finding::new(Code::InvalidCrd, message).at(at));
    }

    /// A field that must be one of `choices`.
    pub fn choice(&mut self, parent: &Value, field: &str, choices: &[&str], at: &Trail<'_>) {
        if !choices.contains(&parent[field].text()) {
            self.fault(&at.field(field), format!("{field} must be one of {}", choices.join(", ")));
        }
    }

    fn name(&mut self, text: &str, rule: names::Rule, at: &Trail<'_>) {
        match rule(text) {
            Ok(()) => {}
            Err(_) if text.is_empty() => self.fault(at, "a name is required"),
            Err(reason) => self.fault(at, reason),
        }
    }

    fn names(&mut self, crd: &Value, spec_at: &Trail<'_>) {
        let (names, at) = (&crd["spec"]["names"], &spec_at.field("names"));
        let (group, plural, kind) = (crd["spec"]["group"].text(), names["plural"].text(), names["kind"].text());
        self.name(group, names::dns_subdomain, &spec_at.field("group"));
        if !group.is_empty() && !group.contains('.') {
            self.fault(&spec_at.field("group"), "must be a domain with at least one dot");
        }
        let full_name = format!("{plural}.{group}");
        if crd["metadata"]["name"] != full_name {
            self.fault(
                &Trail::Root.field("metadata").field("name"),
                format!("must be the plural and the group: {full_name}"),
            );
        }
        self.name(plural, names::dns_1035_label, &at.field("plural"));
        self.name(&kind.to_lowercase(), names::dns_1035_label, &at.field("kind"));
        if let Some(singular) = names["singular"].as_str().filter(|name| !name.is_empty()) {
            self.name(singular, names::dns_1035_label, &at.field("singular"));
        }
        let list_kind =
            names["listKind"].as_str().filter(|name| !name.is_empty()).map_or(format!("{kind}List"), Into::into);
        self.name(&list_kind.to_lowercase(), names::dns_1035_label, &at.field("listKind"));
        if list_kind == kind {
            self.fault(&at.field("listKind"), "must differ from kind");
        }
        for list in ["shortNames", "categories"] {
            for (index, name) in names[list].items().iter().enumerate() {
                self.name(name.text(), names::dns_1035_label, &at.field(list).index(index));
            }
        }
    }

    /// Kubernetes' own groups need a note of approval. An update may leave a bad note as bad as it was.
    fn approval(&mut self, crd: &Value, old: Option<&Value>) {
        #[derive(PartialEq)]
        enum Note {
            Missing,
            Malformed,
            Acceptable,
        }
        let read = |crd: &Value| match crd["metadata"]["annotations"][APPROVAL].text() {
            "" => Note::Missing,
            note if note.starts_with("unapproved") => Note::Acceptable,
            note if Url::parse_request(note).is_some_and(|url| !url.host.is_empty()) => Note::Acceptable,
            _ => Note::Malformed,
        };
        let group = format!(".{}", crd["spec"]["group"].text());
        let protected = group.ends_with(".k8s.io") || group.ends_with(".kubernetes.io");
        let note = read(crd);
        if protected && note != Note::Acceptable && old.is_none_or(|old| read(old) != note) {
            self.fault(
                &Trail::Root.field("metadata").field("annotations").key(APPROVAL),
                format!(
                    "a group of Kubernetes' own needs {APPROVAL}: a URL, or a reason that starts with \"unapproved\""
                ),
            );
        }
    }

    fn versions(&mut self, spec: &Value, old: Option<&Value>, at: &Trail<'_>) {
        let versions = spec["versions"].items();
        let stored = versions.iter().filter(|version| version["storage"].is_true()).count();
        if stored != 1 {
            self.fault(at, format!("exactly one version must have `storage: true`, found {stored}"));
        }
        let mut seen = HashSet::default();
        for (index, version) in versions.iter().enumerate() {
            let at = &at.index(index);
            self.name(version["name"].text(), names::dns_1035_label, &at.field("name"));
            if !seen.insert(version["name"].text()) {
                self.fault(&at.field("name"), "an earlier version has this name");
            }
            self.deprecation(version, &at.field("deprecationWarning"));
            self.scale(&version["subresources"]["scale"], &at.field("subresources").field("scale"));
            for (index, column) in version["additionalPrinterColumns"].items().iter().enumerate() {
                self.column(column, &at.field("additionalPrinterColumns").index(index));
            }
            if self.release >= SELECTABLE_FIELDS {
                self.selectable_fields(version, &at.field("selectableFields"));
            }
        }
        structure::validate(self, spec, old.map(|old| &old["spec"]), at);
    }

    fn deprecation(&mut self, version: &Value, at: &Trail<'_>) {
        let Some(warning) = version["deprecationWarning"].as_str() else { return };
        let is_unprintable = |c: char| c != ' ' && (c.is_control() || c.is_whitespace());
        if !version["deprecated"].is_true() {
            self.fault(at, "can only be set with `deprecated: true`");
        } else if !(1..=256).contains(&warning.len()) || warning.contains(is_unprintable) {
            self.fault(at, "must be one line of printable text, of 1 to 256 bytes");
        }
    }

    fn scale(&mut self, scale: &Value, at: &Trail<'_>) {
        let paths: [(&str, &[&str]); 3] = [
            ("specReplicasPath", &[".spec."]),
            ("statusReplicasPath", &[".status."]),
            ("labelSelectorPath", &[".spec.", ".status."]),
        ];
        for (field, prefixes) in paths.into_iter().filter(|_| scale.is_object()) {
            let path = scale[field].text();
            let left_out = field == "labelSelectorPath" && path.is_empty();
            if !left_out && !prefixes.iter().any(|prefix| path.starts_with(prefix)) {
                self.fault(
                    &at.field(field),
                    format!("{field} must be a path that starts with {}", prefixes.join(" or ")),
                );
            }
        }
    }

    fn column(&mut self, column: &Value, at: &Trail<'_>) {
        if column["name"].text().is_empty() {
            self.fault(&at.field("name"), "a name is required");
        }
        self.choice(column, "type", &["integer", "number", "string", "boolean", "date"], at);
        if !column["format"].text().is_empty() {
            self.choice(
                column,
                "format",
                &["int32", "int64", "float", "double", "byte", "date", "date-time", "password"],
                at,
            );
        }
        if !column["jsonPath"].text().starts_with('.') {
            self.fault(&at.field("jsonPath"), "jsonPath must be a path that starts with a dot");
        }
    }

    fn selectable_fields(&mut self, version: &Value, at: &Trail<'_>) {
        let mut seen = HashSet::default();
        for (index, field) in version["selectableFields"].items().iter().enumerate() {
            let path = field["jsonPath"].text();
            let steps =
                path.strip_prefix('.').filter(|steps| !steps.contains(['[', ']'])).map(|steps| steps.split('.'));
            let target = steps.map(|steps| {
                steps.fold(&version["schema"]["openAPIV3Schema"], |schema, step| {
                    match schema["properties"].entries().next() {
                        Some(_) => &schema["properties"][step],
                        None => &schema["additionalProperties"],
                    }
                })
            });
            let at = &at.index(index);
            let at = &at.field("jsonPath");
            if !target.is_some_and(|target| matches!(target["type"].text(), "string" | "boolean" | "integer")) {
                self.fault(
                    at,
                    "must be a path such as .spec.color, to a string, boolean or integer that the schema declares",
                );
            } else if path.starts_with(".metadata.") {
                self.fault(at, "cannot select on metadata");
            } else if !seen.insert(path) {
                self.fault(at, "an earlier entry selects this field");
            }
        }
        if seen.len() > MAX_SELECTABLE_FIELDS {
            self.fault(at, format!("must have at most {MAX_SELECTABLE_FIELDS} fields"));
        }
    }

    fn conversion(&mut self, conversion: &Value, old: Option<&Value>, at: &Trail<'_>) {
        if conversion.is_null() {
            return;
        }
        self.choice(conversion, "strategy", &["None", "Webhook"], at);
        let (webhook, at) = (&conversion["webhook"], &at.field("webhook"));
        let reviews = webhook["conversionReviewVersions"].items();
        if conversion["strategy"] != "Webhook" {
            if !webhook["clientConfig"].is_null() || !reviews.is_empty() {
                self.fault(at, "can only be set with `strategy: Webhook`");
            }
            return;
        }
        self.client(&webhook["clientConfig"], &at.field("clientConfig"));
        let has_usable_bundle =
            |conversion: &Value| is_usable_bundle(conversion["webhook"]["clientConfig"]["caBundle"].text());
        let was_working = old.is_some_and(|old| is_established(old) && has_usable_bundle(&old["spec"]["conversion"]));
        if self.release >= CHECKED_CA_BUNDLE && was_working && !has_usable_bundle(conversion) {
            let message = "holds no PEM certificate; once a CRD is established, a placeholder is refused";
            self.fault(&at.field("clientConfig").field("caBundle"), message);
        }
        let at = &at.field("conversionReviewVersions");
        let mut seen = HashSet::default();
        for (index, review) in reviews.iter().enumerate() {
            self.name(review.text(), names::dns_1035_label, &at.index(index));
            if !seen.insert(review.text()) {
                self.fault(&at.index(index), "this version is already listed");
            }
        }
        if !seen.contains("v1") && !seen.contains("v1beta1") {
            self.fault(at, "conversionReviewVersions must include v1 or v1beta1");
        }
    }

    /// `ValidateWebhookURL` and `ValidateWebhookService`.
    fn client(&mut self, client: &Value, at: &Trail<'_>) {
        match (client["url"].as_str(), &client["service"]) {
            (Some(url), Value::Null) => {
                let is_plain = |url: Url<'_>| {
                    let extras = url.user.is_some() || !url.query.is_empty() || !url.fragment.is_empty();
                    url.scheme.eq_ignore_ascii_case("https") && !url.host.is_empty() && !extras
                };
                if !Url::parse(url).is_some_and(is_plain) {
                    self.fault(
                        &at.field("url"),
                        "must be https://host or https://host/path, with no user, query or fragment",
                    );
                }
            }
            (None, service @ Value::Object(_)) => {
                let at = &at.field("service");
                for field in ["name", "namespace"].into_iter().filter(|field| service[field].text().is_empty()) {
                    self.fault(&at.field(field), format!("{field} is required"));
                }
                if service["port"].as_i64().is_some_and(|port| !(1..=65535).contains(&port)) {
                    self.fault(&at.field("port"), "must be from 1 to 65535");
                }
                let path = service["path"].text();
                let is_path =
                    |rest: &str| rest.split_terminator('/').all(|segment| names::dns_subdomain(segment).is_ok());
                if !path.is_empty() && !path.strip_prefix('/').is_some_and(is_path) {
                    self.fault(
                        &at.field("path"),
                        "must start with a slash, and each segment must be a lower-case DNS name",
                    );
                }
            }
            _ => self.fault(at, "clientConfig must have exactly one of url and service"),
        }
    }

    fn update(&mut self, crd: &Value, old: &Value) {
        let fixed = ["spec.group", "spec.names.plural", "spec.scope", "spec.names.kind"];
        for path in fixed.into_iter().take(if is_established(old) { 4 } else { 2 }).map(FieldPath::parse) {
            if let Some(was) = path.get(old).filter(|was| path.get(crd) != Some(was)) {
                self.out.push(Finding::new(Code::ImmutableField, format!("cannot change from {was}")).at(path));
            }
        }
        let storage = old["spec"]["versions"].items().iter().filter(|version| version["storage"].is_true());
        let mut stored: Vec<_> = old["status"]["storedVersions"].items().iter().map(Json::text).collect();
        if stored.is_empty() {
            stored.extend(storage.map(|version| version["name"].text()));
        }
        let kept: HashSet<_> = crd["spec"]["versions"].items().iter().map(|version| version["name"].text()).collect();
        for name in stored.into_iter().filter(|name| !kept.contains(name)) {
            let finding =
                Finding::new(Code::InvalidCrd, format!("{name} cannot be removed, since objects may be stored in it"));
            self.out
                .push(finding.at("spec.versions").help("migrate them, and then take it out of status.storedVersions"));
        }
    }
}

/// A CRD given without conditions is an earlier manifest, which was presumably served.
fn is_established(crd: &Value) -> bool {
    let conditions = crd["status"]["conditions"].items();
    conditions.is_empty()
        || conditions.iter().any(|condition| condition["type"] == "Established" && condition["status"] == "True")
}

/// `ValidateCABundle`: empty, or holding a certificate.
fn is_usable_bundle(encoded: &str) -> bool {
    let pem = formats::go_base64(encoded).unwrap_or_default();
    let parses = |der: CertificateDer<'_>| rustls::RootCertStore::empty().add(der).is_ok();
    pem.is_empty() || CertificateDer::pem_slice_iter(&pem).flatten().any(parses)
}
