//! The release from which each feature gate is on by default, or each tightened rule applies.
//!
//! While its gate is off, the server drops a field before validating it.

use crate::syntax::Version;

pub const APP_ARMOR_FIELDS: Version = Version(30);
pub const POD_LIFECYCLE_SLEEP_ACTION: Version = Version(30);

pub const JOB_SUCCESS_POLICY: Version = Version(31);
pub const MATCH_LABEL_KEYS_IN_POD_AFFINITY: Version = Version(31);
pub const RECURSIVE_READ_ONLY_MOUNTS: Version = Version(31);
pub const SERVICE_TRAFFIC_DISTRIBUTION: Version = Version(31);

pub const JOB_MANAGED_BY: Version = Version(32);
pub const RECOVER_VOLUME_EXPANSION_FAILURE: Version = Version(32);
pub const RELAXED_ENVIRONMENT_VARIABLE_VALIDATION: Version = Version(32);

pub const IN_PLACE_POD_VERTICAL_SCALING: Version = Version(33);
pub const POD_LIFECYCLE_SLEEP_ACTION_ALLOW_ZERO: Version = Version(33);
pub const PROC_MOUNT_TYPE: Version = Version(33);
pub const RELAXED_DNS_SEARCH_VALIDATION: Version = Version(33);
pub const SELINUX_CHANGE_POLICY: Version = Version(33);
pub const SUPPLEMENTAL_GROUPS_POLICY: Version = Version(33);
pub const USER_NAMESPACES_SUPPORT: Version = Version(33);
/// A required node affinity's values must be label values.
pub const NODE_AFFINITY_VALUES_CHECKED: Version = Version(33);
/// A StatefulSet's `revisionHistoryLimit` can change.
pub const STATEFUL_SET_HISTORY_MUTABLE: Version = Version(33);
/// A StatefulSet's `serviceName` is validated.
pub const STATEFUL_SET_SERVICE_CHECKED: Version = Version(33);

/// A container's `restartPolicy`, other than a sidecar's, is dropped where before it was refused.
pub const CONTAINER_RESTART_POLICY_DROPPED: Version = Version(34);
pub const DYNAMIC_RESOURCE_ALLOCATION: Version = Version(34);
pub const POD_LEVEL_RESOURCES: Version = Version(34);
pub const PREFER_SAME_TRAFFIC_DISTRIBUTION: Version = Version(34);
pub const TOPOLOGY_SPREAD_SELECTOR_MERGE: Version = Version(34);
pub const VOLUME_ATTRIBUTES_CLASS: Version = Version(34);
/// A Pod in a user namespace cannot have block devices.
pub const DEVICES_NEED_HOST_USERS: Version = Version(34);
/// An autoscaler's target must name its API group.
pub const SCALE_TARGET_GROUP_CHECKED: Version = Version(34);
/// A StatefulSet's Pod spec and claim templates are validated, where before only what it made from them was.
pub const STATEFUL_SET_TEMPLATES_CHECKED: Version = Version(34);
/// A failure policy's conditions get their default `status` in a CronJob, as they always did in a Job.
pub const CRON_JOB_CONDITIONS_DEFAULTED: Version = Version(34);

pub const CONTAINER_RESTART_RULES: Version = Version(35);
pub const ENV_FILES: Version = Version(35);
pub const HOSTNAME_OVERRIDE: Version = Version(35);
pub const HPA_CONFIGURABLE_TOLERANCE: Version = Version(35);
pub const IMAGE_VOLUME: Version = Version(35);

/// An init container that runs once cannot restart to be resized.
pub const INIT_RESIZE_CHECKED: Version = Version(36);
pub const MUTABLE_SUSPENDED_JOBS: Version = Version(36);
pub const RELAXED_SERVICE_NAME_VALIDATION: Version = Version(36);
pub const STRICT_IP_CIDR_VALIDATION: Version = Version(36);

pub const HPA_SCALE_TO_ZERO: Version = Version(37);
pub const MAX_UNAVAILABLE_STATEFUL_SET: Version = Version(37);
pub const SELINUX_MOUNT: Version = Version(37);
