//! `syncgate check --offline`.

use std::path::Path;

use syncgate::syntax::Json;

use crate::definitions::{operand, operator_crd, policy};
use crate::measure::{Job, race};
use crate::support::documents;
use crate::table::{BUDGETS, CORES, FAILING, Table, target, time};
use crate::workload::{Inputs, Mix, stream};
use crate::{cluster, peers};

const LARGE: usize = 20_000;

pub fn beside_peers(inputs: &Inputs, table: &mut Table) {
    peers::kubectl_apply(cluster::plane(), &inputs.route_crds).once();
    let sample = documents(&stream(&inputs.applications(5, Mix::Routes)));
    let kinds = sample.iter().map(|object| (object["apiVersion"].text(), object["kind"].text()));
    let schemas = peers::kubeconform_schemas(cluster::plane(), kinds);

    let mut compare = |work: &str, ours: &Job, (name, peer): (&'static str, &Option<Job>), times: f64| {
        let (ours, theirs) = match peer.as_ref().map(|peer| race([ours, peer])) {
            Some([ours, theirs]) => (ours, Some(theirs)),
            None => (ours.seconds(), None),
        };
        table.beside(work, ours, (name, theirs), times);
    };
    let with_crds = |path: &Path| Job::offline(path).arg("--live").arg(&inputs.route_crds);

    let large = inputs.applications(LARGE, Mix::Builtin);
    let (ours, theirs) = (Job::offline(&large), peers::kubeconform(&schemas, &large));
    compare("Offline, 20,000 built-in objects", &ours, ("kubeconform", &theirs), 10.0);

    let routes = inputs.applications(LARGE, Mix::Routes);
    let peer = peers::kubeconform(&schemas, &routes);
    compare("Offline, 20,000 objects, a fifth with CEL rules", &with_crds(&routes), ("kubeconform", &peer), 6.0);

    let routes = inputs.applications(2000, Mix::Routes);
    let peer = peers::kubectl_validate(cluster::plane(), &inputs.route_crds, &routes);
    compare("Offline, 2,000 objects, a fifth with CEL rules", &with_crds(&routes), ("kubectl-validate", &peer), 100.0);

    let small = inputs.applications(4, Mix::Builtin);
    let peer = peers::kubeconform(&schemas, &small);
    compare("Offline, four objects", &Job::offline(&small), ("kubeconform", &peer), 4.0);

    let megabytes = ours.usage().megabytes;
    let peer = theirs.map_or("not installed".into(), |peer| format!("{:.0} MB", peer.usage().megabytes));
    let (ours, goal) = (format!("{megabytes:.0} MB"), target("under 50 MB", megabytes < 50.0));
    table.row(BUDGETS, &["Peak memory offline, 20,000 objects", &ours, &format!("kubeconform: {peer}"), &goal]);
}

pub fn cores(inputs: &Inputs, table: &mut Table) {
    let folder = inputs.applications(LARGE, Mix::Builtin);
    let crds = inputs.crd_sync.clone().unwrap_or_else(|| sync_of_crds(inputs, 40));
    for (input, job) in [
        ("20,000 objects in 5,000 files", Job::offline(&folder)),
        ("The same on standard input", Job::offline(Path::new("-")).reading(inputs.file(stream(&folder)))),
        ("A sync that is mostly CRDs", Job::offline(&crds)),
    ] {
        table.row(CORES, &[input, &time(job.seconds()), &format!("{:.1}", job.usage().cores)]);
    }
}

pub fn failing(inputs: &Inputs, table: &mut Table) {
    let clean = inputs.applications(LARGE, Mix::Builtin);
    let misspelt = inputs.misspelt(&clean);
    for format in ["text", "json", "sarif", "junit", "tap", "github", "markdown"] {
        let job = |path| Job::offline(path).arg("--output").arg(format);
        let [clean, failing] = race([&job(&clean), &job(&misspelt).rejecting()]);
        let (ratio, goal) = (format!("{:.1}x", failing / clean), target("2x at most", failing <= 2.0 * clean));
        table.row(FAILING, &[format, &time(clean), &time(failing), &ratio, &goal]);
    }
}

pub fn growth(inputs: &Inputs, table: &mut Table) {
    table.growth("objects, offline", LARGE, |objects| Job::offline(&inputs.applications(objects, Mix::Builtin)));
    table.growth("CRDs with an object each, offline", 20, |crds| Job::offline(&sync_of_crds(inputs, crds)));
    table.growth("policies over 2,000 objects, offline", 20, |policies| {
        Job::offline(&inputs.applications(2000, Mix::Builtin))
            .arg("--live")
            .arg(inputs.file_of((0..policies).flat_map(policy)))
    });
}

fn sync_of_crds(inputs: &Inputs, crds: usize) -> std::path::PathBuf {
    inputs.file_of((0..crds).flat_map(|number| [operator_crd(number), operand(number)]))
}
