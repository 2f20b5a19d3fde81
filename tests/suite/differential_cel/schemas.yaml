# Whole schemas, for what depends on where a rule stands. `rules` is short for `x-kubernetes-validations`.
schemas:
- {rules: [{rule: "self.metadata.name != self.kind + self.apiVersion || has(self.metadata.generateName)"}]}
- {rules: [{rule: "has(self.metadata.labels)"}]}
- {rules: [{rule: "self.metadata.namespace == ''"}]}
- properties: {metadata: {type: object, properties: {name: {type: string, maxLength: 9}}}}
  rules: [{rule: "self.metadata.name.contains(self.metadata.name)"}]
- properties:
    apiVersion: {type: string}
    kind: {type: string}
    metadata: {type: object, properties: {name: {type: string, maxLength: 9}, generateName: {type: string}}}
  rules: [{rule: "self.metadata.name.contains(self.metadata.name)"}]
- properties: {metadata: {type: object, properties: {name: &name {type: string, maxLength: 9, rules: [{rule: "self.contains(self)"}]}}}}
- {properties: {metadata: {type: object, properties: {name: *name}}}, rules: [{rule: "true"}]}
- properties: {a: {x-kubernetes-preserve-unknown-fields: true, rules: [{rule: "true"}]}}
- properties: {a: {type: array, items: {x-kubernetes-preserve-unknown-fields: true}, rules: [{rule: "true"}]}}
- properties: {a: {type: object, additionalProperties: true, rules: [{rule: "self.size() > 0"}]}}
- properties: {a: {x-kubernetes-int-or-string: true, rules: [{rule: "self == 1 || self.matches('^a+$')"}]}}
- properties: {"1 odd name": {type: integer, rules: [{rule: "self > 0"}]}}
- properties: {a: {type: array, items: &fixed {type: object, required: [k], properties: {k: {type: string, maxLength: 9}}, rules: [{rule: "self == oldSelf"}]}}}
- properties: {a: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k], items: *fixed}}
- properties: {a: {type: array, x-kubernetes-list-type: set, items: {type: integer, rules: [{rule: "self >= oldSelf"}]}}}
- properties: {a: {type: array, items: {type: object, additionalProperties: *fixed}}}
- properties: {a: {type: object, x-kubernetes-map-type: atomic, additionalProperties: *fixed}}
- properties: {a: {type: array, items: {type: string, rules: [{rule: "true", messageExpression: "oldSelf"}]}}}
- properties: {a: {type: array, maxItems: 31, items: &text {type: string, rules: [{rule: "self.contains('a')"}]}}}
- properties: {a: {type: array, maxItems: 32, items: *text}}
- properties: {a: {type: object, maxProperties: 5, additionalProperties: {type: array, maxItems: 6, items: *text}}}
- properties: {a: {type: object, maxProperties: 5, additionalProperties: {type: array, maxItems: 7, items: *text}}}
- properties: {a: {type: array, items: {type: integer, rules: [{rule: "self > 0 && self > 1 && self > 2"}]}}}
- properties: {a: {type: array, items: {type: integer, rules: [{rule: "self > 0 && self > 1 && self > 2 && self > 3"}]}}}
- properties: {a: {type: array, items: {type: object, required: [k], properties: {k: {type: string, maxLength: 60}}, rules: &k [{rule: "self.k.contains('a')"}]}}}
- properties: {a: {type: array, items: {type: object, required: [k], properties: {k: {type: string, maxLength: 60, default: a}}, rules: *k}}}
- properties: {a: &dear {type: array, maxItems: 31, items: *text}, b: *dear, c: *dear, d: *dear, e: *dear, f: *dear, g: *dear, h: *dear, i: *dear, j: *dear}
- properties: {a: *dear, b: *dear, c: *dear, d: *dear, e: *dear, f: *dear, g: *dear, h: *dear, i: *dear, j: *dear, k: *dear}
- properties:
    count: {type: integer}
    text: {type: string}
    a.b: {type: object, properties: {"c'": {type: string}}}
    map: {type: object, additionalProperties: {type: string}}
    list: {type: array, items: {type: string}}
  rules:
    - {rule: "0 == 0", messageExpression: "self.count"}
    - {rule: "1 == 1", messageExpression: "self.nosuch"}
    - {rule: "2 == 2", messageExpression: "'is ' + string(self.count)"}
    - {rule: "3 == 3", messageExpression: "'is ' + self.text"}
    - {rule: "4 == 4", messageExpression: "dyn('a')"}
    - {rule: "5 == 5", fieldPath: ".count"}
    - {rule: "6 == 6", fieldPath: "['a.b']['c\\'']"}
    - {rule: "7 == 7", fieldPath: ".map.any"}
- properties: {list: {type: array, items: {type: string}}, map: {type: object, additionalProperties: {type: string}}}
  rules:
    - {rule: "0 == 0", fieldPath: ".nosuch"}
    - {rule: "1 == 1", fieldPath: "list"}
    - {rule: "2 == 2", fieldPath: ".list[0]"}
    - {rule: "3 == 3", fieldPath: ".map[a]"}
    - {rule: "4 == 4", fieldPath: ".map['a'].b"}
    - {rule: "5 == 5", fieldPath: ".map."}
    - {rule: "6 == 6", fieldPath: " "}
    - {rule: "7 == 7", fieldPath: ".metadata.name"}
    - {rule: "8 == 8", fieldPath: ".map['a\\q']"}
