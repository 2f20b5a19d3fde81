//! Random revisions of a few objects, drawn from so few names and values that they overlap.

use fastrand::Rng;
use serde_json::{Map, Value, json};

/// A CRD with every kind of list and mapping.
pub fn widgets(group: &str) -> Value {
    let text = json!({"type": "string"});
    let texts = json!({"type": "array", "items": text, "nullable": true});
    let pair = json!({"type": "object", "properties": {"a": text, "b": text}});
    let with = |base: &Value, keyword: &str, value: Value| {
        let mut schema = base.clone();
        schema[keyword] = value;
        schema
    };
    let port = json!({"type": "object", "required": ["name"], "properties": {
        "name": text, "protocol": {"type": "string", "default": "TCP"}, "note": text,
        "inner": with(&pair, "nullable", true.into()),
    }});
    let spec = json!({"type": "object", "nullable": true, "properties": {
        "text": with(&text, "nullable", true.into()),
        "strict": pair,
        "lenient": with(&pair, "nullable", true.into()),
        "whole": with(&pair, "x-kubernetes-map-type", "atomic".into()),
        "byName": {"type": "object", "nullable": true, "additionalProperties": with(&pair, "nullable", true.into())},
        "list": texts,
        "set": with(&texts, "x-kubernetes-list-type", "set".into()),
        "ports": {
            "type": "array", "nullable": true, "items": port,
            "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name", "protocol"],
        },
        "free": {"type": "object", "nullable": true, "x-kubernetes-preserve-unknown-fields": true},
    }});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true,
                "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}}],
        },
    })
}

/// Draws revisions.
pub struct Revisions(pub Rng);

type Part<'a> = (&'a str, fn(&mut Revisions) -> Value);

impl Revisions {
    /// A revision of the object that `identity` names.
    pub fn of(&mut self, identity: &Value) -> Value {
        let mut object = identity.clone();
        let metadata = self.some(&[
            ("labels", Self::pair),
            ("annotations", |this| this.some(&[("a", Self::awkward_text), ("b", Self::text)])),
            ("finalizers", |this| this.names(&["x.io/a", "x.io/b", "x.io/c", "x.io/d"]).into()),
        ]);
        extend(&mut object["metadata"], metadata);
        object["spec"] = match identity["kind"].as_str() {
            Some("Deployment") => self.deployment(),
            Some("PodDisruptionBudget") => self.some(&[
                ("selector", |this| this.some(&[("matchLabels", Self::pair)])),
                ("minAvailable", |this| this.0.u8(1..3).into()),
            ]),
            _ => self.widget(),
        };
        object
    }

    fn deployment(&mut self) -> Value {
        let mut pod = self.some(&[
            ("nodeSelector", Self::pair),
            ("tolerations", |this| this.list("key", &["a", "b"], &[("value", Self::text)])),
            ("securityContext", |this| this.some(&[("runAsUser", |this| this.0.u8(1..3).into())])),
            ("volumes", |this| this.names(&["a", "b", "c"]).into_iter().map(|name| this.volume(name)).collect()),
        ]);
        let mut names = self.names(&["one", "two", "three"]);
        names.insert(self.0.usize(..=names.len()), "main");
        pod["containers"] = names.into_iter().map(|name| self.container(name)).collect();
        let mut spec = self.some(&[
            ("replicas", |this| this.0.u8(1..3).into()),
            ("strategy", |this| match this.0.u8(..6) {
                0 => json!({"type": "Recreate"}),
                _ => this.some(&[("rollingUpdate", |this| json!({"maxSurge": this.0.u8(1..3)}))]),
            }),
        ]);
        let labels = json!({"app": "a"});
        extend(
            &mut spec,
            json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}),
        );
        spec
    }

    fn volume(&mut self, name: &str) -> Value {
        match self.0.u8(..8) {
            0 => json!({"name": name, "emptyDir": {}}),
            _ => json!({"name": name, "configMap": {"name": self.text()}}),
        }
    }

    fn container(&mut self, name: &str) -> Value {
        let mut container = self.some(&[
            ("args", |this| this.names(&["a", "b"]).into()),
            ("env", |this| this.list("name", &["A", "B", "C", "D"], &[("value", Self::text)])),
            ("ports", |this| {
                let mut ports = this
                    .names(&[53, 80, 443])
                    .into_iter()
                    .map(|port| json!({"containerPort": port}))
                    .collect::<Vec<_>>();
                if this.0.u8(..4) == 0 {
                    ports.insert(this.0.usize(..=ports.len()), json!({"containerPort": 53, "protocol": "UDP"}));
                }
                ports.into()
            }),
        ]);
        extend(&mut container, json!({"name": name, "image": self.text()}));
        container
    }

    fn widget(&mut self) -> Value {
        self.some(&[
            ("text", Self::awkward_text),
            ("strict", Self::pair),
            ("lenient", Self::pair),
            ("whole", Self::pair),
            ("byName", |this| this.some(&[("x", Self::pair), ("y", Self::pair)])),
            ("list", |this| this.names(&["a", "b"]).into()),
            ("set", |this| this.names(&["a", "<b>", "c", "d"]).into()),
            ("ports", |this| {
                let protocol: Part = ("protocol", |this| if this.0.bool() { "TCP" } else { "UDP" }.into());
                this.list("name", &["a", "b&", "c"], &[protocol, ("note", Self::text), ("inner", Self::pair)])
            }),
            ("free", |this| {
                let number: Part = ("number", |this| this.0.choice([1e-7, 0.25, 1.5e21]).into());
                this.some(&[("x", Self::pair), ("list", |this| json!([this.pair()])), number])
            }),
        ])
    }

    /// A mapping with about two thirds of these fields, and now and then a null.
    fn some(&mut self, parts: &[Part<'_>]) -> Value {
        let mut fields = Map::new();
        for (name, draw) in parts {
            match self.0.u8(..60) {
                0 => fields.insert((*name).into(), Value::Null),
                1..40 => fields.insert((*name).into(), draw(self)),
                _ => None,
            };
        }
        fields.into()
    }

    fn list(&mut self, key: &str, names: &[&'static str], parts: &[Part<'_>]) -> Value {
        let items = self.names(names).into_iter().map(|name| {
            let mut item = self.some(parts);
            item[key] = name.into();
            item
        });
        items.collect()
    }

    /// Some of these, in any order.
    fn names<T: Copy>(&mut self, all: &[T]) -> Vec<T> {
        let mut names = all.to_vec();
        self.0.shuffle(&mut names);
        names.truncate(self.0.usize(..=all.len()));
        names
    }

    fn pair(&mut self) -> Value {
        self.some(&[("a", Self::text), ("b", Self::text)])
    }

    fn text(&mut self) -> Value {
        if self.0.u8(..4) == 0 { "rare" } else { "usual" }.into()
    }

    fn awkward_text(&mut self) -> Value {
        self.0.choice(["<a href=\"x\">&\\", "é\u{2028}\u{1F600}", "\t\n\u{1}"]).into()
    }
}

fn extend(mapping: &mut Value, more: Value) {
    let (Value::Object(fields), Value::Object(more)) = (mapping, more) else { unreachable!("both are mappings") };
    fields.extend(more);
}
