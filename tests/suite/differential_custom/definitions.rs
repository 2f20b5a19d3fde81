//! CRDs for the generated schemas, and mutations of them.

use fastrand::Rng;
use serde_json::{Value, json};
use syncgate::syntax::Json;

use super::{one_in, pick, values};

const SCHEMA_CHANGES: &str = r#"
    {type: null}, {type: string}, {type: object}, {type: array}, {type: int}, {type: "null"}, {type: [string]}, {items: null},
    {items: [{type: string}]}, {items: []}, {items: true}, {items: {type: string}}, {properties: null}, {properties: {c: {}}},
    {properties: {kind: {type: integer}}}, {properties: {metadata: {type: string}}}, {properties: {kind: {type: string, default: A}}},
    {properties: {metadata: {type: object, description: a}}}, {properties: {metadata: {type: object, required: [name]}}},
    {properties: {metadata: {type: object, properties: {labels: {type: object}}}}},
    {properties: {metadata: {type: object, properties: {name: {type: string, default: a}}}}},
    {properties: {metadata: {type: object, properties: {name: {type: string, default: a/b}}}}},
    {additionalProperties: false}, {additionalProperties: true}, {additionalProperties: {type: string}},
    {additionalProperties: {type: string, default: 1}}, {additionalProperties: a}, {additionalProperties: {}},
    {uniqueItems: true}, {uniqueItems: false}, {$ref: a}, {$ref: ""}, {$schema: a}, {id: a}, {definitions: {a: {}}},
    {definitions: {}}, {dependencies: {a: [b]}}, {dependencies: {}}, {patternProperties: {a: {}}}, {additionalItems: false},
    {const: 1}, {readOnly: true}, {example: 1}, {title: a}, {description: a}, {externalDocs: {url: a}}, {nullable: true},
    {required: null}, {required: [nowhere]}, {required: true}, {enum: []}, {enum: [null]}, {enum: a}, {minimum: a},
    {maxLength: -1}, {maxLength: 1.5}, {maxItems: null}, {maxProperties: 0}, {minProperties: 0}, {exclusiveMinimum: 1},
    {multipleOf: 0}, {format: uuid}, {format: k8s-short-name, default: A}, {format: int32},
    {allOf: [{type: string}]}, {anyOf: [{type: integer}, {type: string}]}, {anyOf: [{type: string}, {type: integer}]},
    {allOf: [{anyOf: [{type: integer}, {type: string}]}, {maxLength: 1}]}, {oneOf: [{description: a}]}, {not: {}},
    {not: {nullable: true}}, {not: {default: 1}}, {anyOf: [{properties: {nowhere: {}}}]}, {anyOf: [{items: {minimum: 1}}]},
    {allOf: [{properties: {spec: {properties: {a: {}}}}}]}, {allOf: [{properties: {metadata: {}}}]},
    {allOf: [{additionalProperties: false}]}, {allOf: [{additionalProperties: true}]}, {not: {pattern: "("}},
    {allOf: [{x-kubernetes-validations: [{rule: "true"}]}]}, {not: {x-kubernetes-list-type: set}},
    {x-kubernetes-int-or-string: true}, {x-kubernetes-embedded-resource: true}, {x-kubernetes-map-type: granular},
    {x-kubernetes-preserve-unknown-fields: false}, {x-kubernetes-preserve-unknown-fields: true},
    {x-kubernetes-preserve-unknown-fields: null}, {x-kubernetes-map-type: whole}, {x-kubernetes-map-type: null},
    {x-kubernetes-list-type: set}, {x-kubernetes-list-type: map}, {x-kubernetes-list-type: atomic}, {x-kubernetes-list-type: bag},
    {x-kubernetes-list-type: null}, {x-kubernetes-list-map-keys: [a]}, {x-kubernetes-list-map-keys: [id, id]},
    {x-kubernetes-list-map-keys: []}, {x-kubernetes-validations: [{rule: " "}]}, {x-kubernetes-validations: [{rule: "1"}]},
    {x-kubernetes-validations: [{rule: "true", message: " "}]}, {x-kubernetes-validations: [{rule: "true", message: "a\nb"}]},
    {x-kubernetes-validations: [{rule: "true ||\nfalse"}]}, {x-kubernetes-validations: [{rule: "true", reason: Because}]},
    {x-kubernetes-validations: [{rule: "true", reason: FieldValueForbidden}]}, {x-kubernetes-validations: [{rule: "false"}]},
    {x-kubernetes-validations: [{rule: "true", fieldPath: .a}]}, {x-kubernetes-validations: [{rule: "self == oldSelf"}]},
    {x-kubernetes-validations: [{rule: "true", optionalOldSelf: false}]}, {x-kubernetes-validations: [{rule: "self > 1"}]},
    {x-kubernetes-validations: [{rule: "true", messageExpression: "'a'"}]}, {x-kubernetes-validations: [{rule: "has(self.a)"}]},
    {x-kubernetes-validations: [{rule: "true"}, {rule: "true"}]}"#;

const VERSION_CHANGES: &str = r#"
    {name: V1}, {name: "1"}, {name: v2beta1}, {storage: false}, {served: false}, {served: null}, {schema: null}, {schema: {}},
    {deprecated: true}, {deprecationWarning: old}, {deprecated: true, deprecationWarning: ""},
    {deprecated: true, deprecationWarning: "a\tb"}, {deprecated: true, deprecationWarning: "été"},
    {subresources: {status: {}}}, {subresources: {status: true}}, {subresources: {status: {a: 1}}}, {subresources: {scale: {}}},
    {subresources: {scale: {specReplicasPath: .spec.a, statusReplicasPath: .spec.a}}},
    {subresources: {scale: {specReplicasPath: .spec.a, statusReplicasPath: .status.a, labelSelectorPath: .a}}},
    {additionalPrinterColumns: [{name: A, type: string, jsonPath: .spec.a}]},
    {additionalPrinterColumns: [{name: A, type: object, jsonPath: .spec.a}]},
    {additionalPrinterColumns: [{name: A, type: date, format: uuid, jsonPath: .a}]},
    {additionalPrinterColumns: [{name: A, type: date, jsonPath: a}]}, {additionalPrinterColumns: [{type: date, jsonPath: ".a[" }]},
    {selectableFields: [{jsonPath: .spec.a}]}, {selectableFields: [{jsonPath: .spec.b}, {jsonPath: .spec.b}]},
    {selectableFields: [{jsonPath: .spec.a.a}]}, {selectableFields: [{jsonPath: .metadata.name}]},
    {selectableFields: [{jsonPath: spec.a}]}, {selectableFields: [{jsonPath: "['spec'].a"}]}"#;

const SPEC_CHANGES: &str = r#"
    {scope: Cluster}, {scope: namespaced}, {scope: null}, {versions: []}, {preserveUnknownFields: true},
    {preserveUnknownFields: false}, {names: {kind: null}}, {names: {kind: A_b}}, {names: {kind: widget}}, {names: {singular: A}},
    {names: {listKind: Widget}}, {names: {listKind: Many}}, {names: {shortNames: [w, W]}}, {names: {categories: [all]}},
    {names: {categories: [""]}}, {names: {plural: Widgets}}, {conversion: {}}, {conversion: {strategy: None}},
    {conversion: {strategy: Webhook}}, {conversion: {strategy: None, webhook: {}}},
    {conversion: {strategy: None, webhook: {conversionReviewVersions: [v1]}}}"#;

const HOOK_CHANGES: &str = r#"
    {}, {conversionReviewVersions: [v2]}, {conversionReviewVersions: [v1, v1]}, {conversionReviewVersions: null},
    {clientConfig: {caBundle: Cg==}}, {clientConfig: {caBundle: a}}, {clientConfig: {url: "https://localhost/a"}},
    {clientConfig: {service: null, url: "https://localhost:1/a"}}, {clientConfig: {service: null, url: "http://localhost"}},
    {clientConfig: {service: null, url: "https://localhost?a"}}, {clientConfig: {service: {name: null}}},
    {clientConfig: {service: {port: 0}}}, {clientConfig: {service: {path: /a/}}}, {clientConfig: {service: {path: //}}},
    {clientConfig: {service: {path: /A}}}, {clientConfig: {service: {path: a}}}, {clientConfig: {service: {path: /}}}"#;

/// A CRD with this schema, and perhaps subresources.
pub fn widgets(rng: &mut Rng, group: &str, root: &Value) -> Value {
    let subresources = "{}, {}, {status: {}}, {status: {}}, {status: {}},
        {scale: {specReplicasPath: .spec.a.b, statusReplicasPath: .status.a, labelSelectorPath: .status.b}}";
    let version = json!({"name": "v1", "served": true, "storage": true, "subresources": pick(rng, subresources),
                         "schema": {"openAPIV3Schema": root}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("widgets.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}, "versions": [version]},
    })
}

/// The CRD in a group of its own, with one change. It is only ever dry-run.
pub fn mutated(rng: &mut Rng, crd: &Value, index: usize) -> Value {
    let mut crd = crd.clone();
    let domain = if one_in(rng, 15) {
        pick(rng, "'.k8s.io', '.kubernetes.io', '.x-k8s.io', '', '.A'")
    } else {
        ".example.com".into()
    };
    let group = format!("mutant{index}{}", domain.text());
    crd["metadata"] = json!({"name": format!("widgets.{group}")});
    crd["spec"]["group"] = group.into();
    if rng.bool() {
        crd["metadata"]["annotations"]["api-approved.kubernetes.io"] =
            pick(rng, "'unapproved, a test', 'https://localhost/1', approved");
    }
    let spec = &mut crd["spec"];
    match rng.u8(..20) {
        0 => json_patch::merge(spec, &pick(rng, SPEC_CHANGES)),
        1 => {
            let mut webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"service": {"name": "a", "namespace": "b"}}});
            json_patch::merge(&mut webhook, &pick(rng, HOOK_CHANGES));
            spec["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
        }
        2 => {
            let mut second = spec["versions"][0].clone();
            json_patch::merge(&mut second, &pick(rng, "{name: v2}, {storage: false}, {name: v2, storage: false}"));
            spec["versions"].as_array_mut().unwrap().push(second);
        }
        3..=5 => json_patch::merge(&mut spec["versions"][0], &pick(rng, VERSION_CHANGES)),
        other => {
            let node = some_node(rng, &mut spec["versions"][0]["schema"]["openAPIV3Schema"]);
            match other {
                6 => node["default"] = values::wild(rng),
                7..=8 => node["default"] = values::tame(rng, node),
                9..=10 => node["pattern"] = pattern(rng).into(),
                _ => json_patch::merge(node, &pick(rng, SCHEMA_CHANGES)),
            }
        }
    }
    crd
}

fn some_node<'a>(rng: &mut Rng, schema: &'a mut Value) -> &'a mut Value {
    let fields = schema["properties"].entries().map(|(name, _)| format!("/properties/{name}"));
    let others = ["/items", "/additionalProperties"]
        .into_iter()
        .filter(|path| schema.pointer(path).is_some_and(Value::is_object));
    let children: Vec<_> = fields.chain(others.map(String::from)).collect();
    match rng.choice(children).filter(|_| !one_in(rng, 5)) {
        Some(child) => some_node(rng, schema.pointer_mut(&child).unwrap()),
        None => schema,
    }
}

/// A jumble of the pieces that regular expressions are made of.
fn pattern(rng: &mut Rng) -> String {
    let pieces = r"a a b - ^ $ . * + ? | ( ) () (a) (?i) (?: (?P<n> (?= [ ] [^ [a-z] [[:word:]] { } {2} {2,1} {,2} {40} {1001}
        \ \d \w \b \z \Z \1 \01 \x41 \x{41} \Q \E \pL \p{Han} \p{Foo} \- \_ \e";
    let pieces: Vec<_> = pieces.split_whitespace().collect();
    (0..rng.u8(1..5)).map(|_| *rng.choice(&pieces).unwrap()).collect()
}
