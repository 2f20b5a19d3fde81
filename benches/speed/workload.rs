//! The manifests that are checked: seeded, valid and all different, one file for each application.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use fastrand::Rng;
use serde_json::Value;

use crate::definitions;
use crate::measure::Job;
use crate::support::{Scratch, manifest, unique};

const WORDS: [&str; 10] = ["basket", "billing", "events", "geo", "inbox", "login", "price", "rank", "stock", "thumbs"];

/// Whether each application has a route, a custom resource with CEL rules, beside its four built-in objects.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mix {
    Builtin,
    Routes,
}

/// The inputs of one run, made as they are needed.
pub struct Inputs {
    folder: Scratch,
    made: RefCell<HashSet<PathBuf>>,
    seed: u64,
    generator: Option<PathBuf>,
    /// The CRDs of the routes.
    pub route_crds: PathBuf,
    /// A sync that is mostly CRDs, if one was named.
    pub crd_sync: Option<PathBuf>,
}

impl Inputs {
    pub fn from_environment() -> Self {
        let named = |variable| env::var_os(variable).map(PathBuf::from);
        let folder = Scratch::create();
        folder.write("crds/route.yaml", definitions::route_crd("example.com", 16).to_string());
        Self {
            seed: env::var("BENCH_SEED").map_or_else(|_| fastrand::u64(..1_000_000), |n| n.parse().expect("a number")),
            generator: named("BENCH_WORKLOAD"),
            route_crds: named("BENCH_ROUTE_CRDS").unwrap_or_else(|| folder.path().join("crds")),
            crd_sync: named("BENCH_CRD_SYNC"),
            made: RefCell::default(),
            folder,
        }
    }

    /// Where the workload comes from, in words.
    pub fn origin(&self) -> String {
        format!(
            "seed {} of {} generator",
            self.seed,
            if self.generator.is_some() { "an outside" } else { "the built-in" }
        )
    }

    /// A folder of this many objects.
    pub fn applications(&self, objects: usize, mix: Mix) -> PathBuf {
        let name = format!("{mix:?}-{objects}");
        let path = self.folder.path().join(&name);
        if !self.made.borrow_mut().insert(path.clone()) {
            return path;
        }
        if let Some(generator) = &self.generator {
            let mut command = Command::new(generator);
            command.arg(&path).args([objects.to_string(), format!("--seed={}", self.seed)]);
            command.args((mix == Mix::Routes).then_some("--routes"));
            Job::new(command).once();
            return path;
        }
        let (mut random, mut left) = (Rng::with_seed(self.seed), objects);
        while left > 0 {
            let app = format!("{}-{left}", word(&mut random));
            let mut documents = application(&app, mix, &mut random);
            documents.truncate(left);
            left -= documents.len();
            self.folder.write(&format!("{name}/{app}.yaml"), documents.join("---\n"));
        }
        path
    }

    /// A copy of a folder in which every object has a misspelt field.
    pub fn misspelt(&self, folder: &Path) -> PathBuf {
        let copy = unique("misspelt");
        for (index, text) in texts(folder).enumerate() {
            let text = text.replace("\nmetadata:\n", "\nmetadata:\n  anotations: {}\n");
            self.folder.write(&format!("{copy}/{index}.yaml"), text);
        }
        self.folder.path().join(copy)
    }

    pub fn file(&self, text: impl AsRef<[u8]>) -> PathBuf {
        self.folder.write(&(unique("input") + ".yaml"), text)
    }

    pub fn file_of(&self, objects: impl IntoIterator<Item = Value>) -> PathBuf {
        self.file(manifest(&Vec::from_iter(objects)))
    }
}

/// The files of a folder as one stream.
pub fn stream(folder: &Path) -> String {
    texts(folder).collect::<Vec<_>>().join("---\n")
}

fn texts(folder: &Path) -> impl Iterator<Item = String> {
    let entries = fs::read_dir(folder).expect("a folder of manifests");
    entries.map(|entry| fs::read_to_string(entry.expect("a file").path()).expect("a manifest"))
}

fn word(random: &mut Rng) -> &'static str {
    WORDS[random.usize(..WORDS.len())]
}

fn application(app: &str, mix: Mix, random: &mut Rng) -> Vec<String> {
    let (release, owner, port) = (random.u32(..400), word(random), random.u16(2000..9000));
    let object = |api_version: &str, kind: &str, body: &str| {
        format!(
            "apiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: {app}\n  labels:\n    \
             app.kubernetes.io/instance: {app}\n    app.kubernetes.io/version: \"2.{release}.0\"\n    owner: {owner}\n{body}"
        )
    };
    let properties: String =
        (0..random.u32(2..=30)).map(|line| format!("    {}.{line}: {}\n", word(random), random.u32(..))).collect();
    let containers: String = (0..random.u16(1..=3)).map(|index| container(app, index, port + index, random)).collect();
    let deployment = format!(
        "spec:
  replicas: {}
  selector:
    matchLabels:
      component: {app}
  template:
    metadata:
      labels:
        component: {app}
    spec:
      serviceAccountName: {app}
      volumes:
      - name: config
        configMap:
          name: {app}
      containers:
{containers}",
        random.u8(1..10)
    );
    let service = format!(
        "spec:\n  ports:\n  - name: web\n    port: 443\n    targetPort: {port}\n  selector:\n    component: {app}\n"
    );
    let mut documents = vec![
        object("v1", "ServiceAccount", ""),
        object("v1", "ConfigMap", &format!("data:\n  service.properties: |\n{properties}")),
        object("apps/v1", "Deployment", &deployment),
        object("v1", "Service", &service),
    ];
    if mix == Mix::Routes {
        documents.push(object("example.com/v1", "Route", &route_spec(app, random.usize(1..=4))));
    }
    documents
}

fn container(app: &str, index: u16, port: u16, random: &mut Rng) -> String {
    let count = random.u32(1..=10);
    let variable = |number| {
        let (name, value) = (word(random).to_uppercase(), random.u64(..1 << 48));
        format!("        - name: {name}_{number}\n          value: \"{value:x}\"\n")
    };
    let variables: String = (0..count).map(variable).collect();
    let (tag, cpu, memory, period) = (random.u32(..), random.u32(5..900), random.u32(16..900), random.u32(1..60));
    format!(
        "      - name: part-{index}
        image: images.example.com/{app}:{tag:x}
        args: [\"--listen=:{port}\", \"--format=json\"]
        env:
{variables}        ports:
        - containerPort: {port}
          name: web-{index}
        volumeMounts:
        - mountPath: /config/{app}
          name: config
        livenessProbe:
          periodSeconds: {period}
          httpGet:
            port: web-{index}
            path: /healthz
        securityContext:
          readOnlyRootFilesystem: true
          capabilities:
            drop: [NET_RAW]
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: {cpu}m
            memory: {memory}Mi
"
    )
}

/// The `spec` of a route with this many rules, as YAML.
pub fn route_spec(app: &str, rules: usize) -> String {
    let rule = |number| {
        format!(
            "  - matches:\n    - path:\n        type: Prefix\n        value: /{app}/v{number}\n    \
             backends:\n    - name: {app}\n      port: 443\n"
        )
    };
    let rules: String = (0..rules).map(rule).collect();
    format!("spec:\n  gateways:\n  - name: public\n  hosts:\n  - {app}.example.org\n  rules:\n{rules}")
}
