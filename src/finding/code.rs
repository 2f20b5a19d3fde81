//! The stable codes of findings. This table is the source of `syncgate explain` and of `docs/codes.md`.

use serde::{Deserialize, Serialize};

use super::Severity;

macro_rules! codes {
    ($($variant:ident $name:literal $severity:ident $stage:literal $meaning:literal $fix:literal)*) => {
        /// The kind of a finding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Code {
            $(#[doc = $meaning] #[serde(rename = $name)] $variant,)*
        }

        impl Code {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The stable name.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The usual severity.
            pub fn severity(self) -> Severity {
                match self { $(Self::$variant => Severity::$severity,)* }
            }

            /// The stage that usually finds it: the default for a finding's `by`.
            pub fn stage(self) -> &'static str {
                match self { $(Self::$variant => $stage,)* }
            }

            /// What it means.
            pub fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning,)* }
            }

            /// What to do about it.
            pub fn fix(self) -> &'static str {
                match self { $(Self::$variant => $fix,)* }
            }
        }
    };
}

codes! {
    UnreadableFile "unreadable-file" Error "reader"
        "The file could not be opened, or kubectl could not parse it."
        "Mend the syntax at the line given."
    NotAManifest "not-a-manifest" Error "reader"
        "The document is not a Kubernetes object: it lacks `apiVersion` or `kind`, as a Helm values file does."
        "Add the missing field, or leave the file out with `--exclude`."
    UnrenderedTemplate "unrendered-template" Error "reader"
        "The file is a template that still holds its placeholders."
        "Check the rendered output instead."
    RenderFailed "render-failed" Error "reader"
        "Helm or Kustomize cannot render the chart or kustomization."
        "Mend what its message names. Run it yourself to see the parts that are hidden."
    LostObject "lost-object" Unsafe "reader"
        "kubectl would silently drop an object, usually because a `---` is missing before it."
        "Put `---` on a line of its own between the objects."
    RepeatedKey "repeated-key" Warning "reader"
        "A mapping has the same key twice. kubectl keeps the last value and says nothing."
        "Remove one of them."
    EncryptedValues "encrypted-values" Warning "reader"
        "The object is encrypted with SOPS. It is checked apart from its encrypted values."
        "To check the values too, pipe in the decrypted file."
    HiddenValues "hidden-values" Warning "sync"
        "Argo CD's API hides a Secret's values. The Secret is checked apart from them."
        "To check the values too, check the rendered manifests themselves."
    LimitExceeded "limit-exceeded" Error "reader"
        "The input is past one of syncgate's limits on size, number or nesting."
        "Split or shrink the input. The message names the limit."

    UnknownKind "unknown-kind" Error "schema"
        "The cluster does not serve this kind in this API version, and the sync does not add it."
        "Check the spelling of `apiVersion` and `kind`, or add the CRD to the sync."
    RemovedApi "removed-api" Error "schema"
        "This API version was removed from Kubernetes."
        "Move to the version that the message names."
    DeprecatedApi "deprecated-api" Warning "schema"
        "This API version is deprecated."
        "Move to the version that the message names before it is removed."
    MissingSchema "missing-schema" Unverified "schema"
        "No schema is known for this kind, though a CRD elsewhere could define it."
        "Give its CRD with `--live`, name a catalogue with `--schema-location`, or use `--allow-missing-schemas`."
    CrdRejected "crd-rejected" Error "schema"
        "The only CRD that defines this kind would itself be refused."
        "Mend the CRD."
    ForbiddenKind "forbidden-kind" Error "settings"
        "Your settings forbid this kind."
        "Remove the object, or take its kind out of `--forbid`."
    UnknownField "unknown-field" Error "schema"
        "The schema has no such field. A strict apply refuses it; where the sync engine would drop it silently, it is unsafe."
        "Mend its spelling or indentation, or remove it."
    WrongType "wrong-type" Error "schema"
        "The value has the wrong type. YAML reads unquoted `8080`, `1.10` and `yes` as numbers and booleans."
        "Quote it if it is text, and unquote it if it is not."
    MissingField "missing-field" Error "schema"
        "A required field is absent or empty."
        "Set it."
    InvalidValue "invalid-value" Error "schema"
        "The value breaks a rule of its field: a range, a length, a pattern, a format or a list of choices."
        "Use a value that the message allows."
    DuplicateValue "duplicate-value" Error "schema"
        "A list whose items must be unique holds the same item or key twice."
        "Remove or rename one of them."
    ImmutableField "immutable-field" Error "schema"
        "The field cannot change on an object that exists."
        "Keep the old value, rename the object, or let the sync engine recreate it (`Force=true,Replace=true` in Argo CD)."
    RuleFailed "rule-failed" Error "schema"
        "A CEL rule in the CRD (`x-kubernetes-validations`) is false for this value, or cannot be evaluated on it."
        "Change the value as the rule's message says."
    InvalidCrd "invalid-crd" Error "schema"
        "The API server would refuse this CustomResourceDefinition's schema, defaults or rules."
        "Mend the definition at the field given."
    InvalidExpression "invalid-expression" Error "schema"
        "A CEL expression does not compile, has the wrong type or would cost too much."
        "Mend the expression. For cost, bound the lists and strings it reads with `maxItems` and `maxLength`."
    EvaluationLimit "evaluation-limit" Unverified "schema"
        "A CEL expression needs more time or memory than syncgate allows, or something that it cannot evaluate."
        "Check against a cluster that already has the CRD or policy."
    TooLarge "too-large" Error "schema"
        "The object is too large to store, or too large for the annotation that client-side apply adds."
        "Use server-side apply for it (`ServerSideApply=true`), or shrink it."
    PrunedField "pruned-field" Unsafe "schema"
        "The apply succeeds, but this value is dropped and never stored."
        "Declare the field in the schema of the storage version, or remove it."
    IgnoredField "ignored-field" Warning "schema"
        "An apply ignores this field: `status`, or a namespace on a cluster-scoped object."
        "Remove it."

    ServerRefused "server-refused" Error "api-server"
        "The API server refused the object for a reason that has no more exact code."
        "See the server's message."
    ServerWarning "server-warning" Warning "api-server"
        "The API server, a policy or a webhook attached a warning."
        "See the message."
    Forbidden "forbidden" Error "RBAC"
        "The identity that applies the sync lacks the right to make this write, or to grant these rights."
        "Grant the right, or check as the sync engine's identity with `--as`."
    MissingNamespace "missing-namespace" Error "NamespaceLifecycle"
        "The namespace does not exist or is being deleted, and no earlier step creates it."
        "Add the Namespace to the sync."
    MissingReference "missing-reference" Error "api-server"
        "The object needs a ServiceAccount, PriorityClass, RuntimeClass or Role that would not exist by then."
        "Add it to the sync, in the same or an earlier wave."
    FieldConflict "field-conflict" Error "api-server"
        "Another field manager owns a field that this apply would change, and the apply does not force conflicts."
        "Remove the field from the manifest, or force conflicts."
    WebhookDenied "webhook-denied" Error "webhook"
        "An admission webhook denies the object."
        "See the webhook's message."
    WebhookFailed "webhook-failed" Error "webhook"
        "The API server's call to a webhook fails. Under `failurePolicy: Fail` that refuses the object; under `Ignore` it is a warning."
        "Repair the webhook."
    PolicyDenied "policy-denied" Error "policy"
        "A ValidatingAdmissionPolicy denies the object."
        "See the policy's message."
    PodSecurity "pod-security" Error "PodSecurity"
        "The Pod breaks the Pod Security level that its namespace enforces."
        "Set the security context that the message asks for, or relabel the namespace."
    LimitRange "limit-range" Error "LimitRanger"
        "Requests or limits lie outside a LimitRange of the namespace."
        "Bring them within the range."
    QuotaExceeded "quota-exceeded" Error "ResourceQuota"
        "With the earlier objects of the sync, this one does not fit a ResourceQuota."
        "Raise the quota in an earlier step, or ask for less."
    AddressTaken "address-taken" Error "sync"
        "Another Service holds this node port or cluster IP, or the port is outside the cluster's range."
        "Choose another, or leave it out to have one allocated."
    NameConflict "name-conflict" Unsafe "sync"
        "Another CRD of the group holds one of these names. The server stores this CRD and never serves it."
        "Choose another kind, plural or short name."
    DuplicateObject "duplicate-object" Unsafe "sync"
        "The sync holds the same object twice, so one copy is lost. Where the copies are equal it is a warning."
        "Remove or rename one of them."
    NotOwned "not-owned" Error "sync"
        "The object exists without this Helm release's label and annotations, so Helm refuses the release."
        "Rename the object, or pass `--take-ownership` to Helm and waive this code."
    InvalidSyncOption "invalid-sync-option" Error "sync"
        "The sync engine would refuse or misread this object's sync options."
        "Mend the annotation."
    ProjectForbids "project-forbids" Error "AppProject"
        "The Application's AppProject does not permit this kind, namespace or cluster."
        "Remove the object, or permit it in the project."
    DiffStalls "diff-stalls" Error "sync"
        "An existing object uses a field that its CRD gains in the same sync. Under server-side apply, Argo CD's diff fails on that, and no automated sync starts."
        "Commit the CRD first, or refresh the Application and then sync it by hand without naming a revision."

    PodsRefused "pods-refused" Unsafe "pods"
        "The workload applies, but the cluster would refuse the Pods that it makes."
        "Mend the Pod template as the message says."
    StoredDataLost "stored-data-lost" Unsafe "stored-objects"
        "The CRD drops a field that stored objects use, or changes its type under them."
        "Keep the field, or mend those objects in the same sync."
    StoredObjectsInvalid "stored-objects-invalid" Warning "stored-objects"
        "Stored objects break the CRD's tighter schema. They stay, but a change to those fields must then satisfy it."
        "Mend those objects."

    WebhookNotCalled "webhook-not-called" Unverified "webhook"
        "A webhook would judge this object, and syncgate could not ask it: it is unreachable, skips dry-runs, or is declared only by this sync."
        "Check from inside the cluster with `--server`, grant `services/proxy`, or apply the webhook in a sync of its own."
    ClusterUnavailable "cluster-unavailable" Unverified "api-server"
        "The API server gave no verdict: it timed out, throttled the check or failed."
        "Run the check again."
    NotChecked "not-checked" Unverified "sync"
        "A check that this object needs could not run. The message says which, and why."
        "Grant the right or supply the input that the message names."
    PartlyChecked "partly-checked" Warning "sync"
        "A further check was left out, usually for lack of a right. The verdicts given still stand."
        "Grant the right that the message names."
}

impl std::fmt::Display for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl std::str::FromStr for Code {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL.iter().copied().find(|code| code.name() == name);
        known.ok_or_else(|| format!("{name:?} is not a finding code; `syncgate explain` lists them"))
    }
}
