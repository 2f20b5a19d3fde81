schema:
  type: object
  properties:
    flag: {type: boolean}
    count: {type: integer}
    absent: {type: integer}
    ratio: {type: number}
    whole: {type: number}
    text: {type: string, maxLength: 20}
    unicode: {type: string, maxLength: 7}
    unbounded: {type: string}
    choice: {type: string, enum: [a, longer]}
    nothing: {type: string, nullable: true, maxLength: 5}
    either: {x-kubernetes-int-or-string: true, maxLength: 9}
    data: {type: string, format: byte, maxLength: 12}
    timeout: {type: string, format: duration}
    start: {type: string, format: date-time}
    day: {type: string, format: date}
    x-y: {type: string, maxLength: 3}
    a.b/c: {type: integer}
    a_b: {type: integer}
    a__b: {type: integer}
    namespace: {type: string, maxLength: 3}
    nested: {type: object, properties: {inner: {type: integer}}}
    twin: {type: object, properties: {inner: {type: integer}}}
    open: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {known: {type: integer}}}
    untyped: {x-kubernetes-preserve-unknown-fields: true}
    anything: {type: object, additionalProperties: true}
    embedded: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
    labels: {type: object, maxProperties: 4, additionalProperties: {type: string, maxLength: 6}}
    holes: {type: object, maxProperties: 3, additionalProperties: {type: integer, nullable: true}}
    numbers: {type: array, maxItems: 5, items: {type: integer}}
    empty: {type: array, maxItems: 3, items: {type: integer}}
    fractions: {type: array, maxItems: 3, items: {type: number}}
    words: {type: array, maxItems: 6, items: {type: string, maxLength: 11}}
    many: {type: array, items: {type: string}}
    records: {type: array, items: {type: object, required: [id, at], properties: {id: {type: string}, at: {type: string, format: date}}}}
    set: {type: array, maxItems: 4, x-kubernetes-list-type: set, items: {type: string, maxLength: 4}}
    numberSet: {type: array, maxItems: 4, x-kubernetes-list-type: set, items: {type: number}}
    daySet: {type: array, maxItems: 4, x-kubernetes-list-type: set, items: {type: string, format: date}}
    objectSet:
      type: array
      maxItems: 4
      x-kubernetes-list-type: set
      items: {type: object, x-kubernetes-map-type: atomic, properties: {id: {type: integer}}}
    ports:
      type: array
      maxItems: 3
      x-kubernetes-list-type: map
      x-kubernetes-list-map-keys: [name]
      items:
        type: object
        required: [name]
        properties:
          name: {type: string, maxLength: 8}
          port: {type: integer}
          tags: {type: array, maxItems: 2, items: {type: string, maxLength: 30}}
          codes: {type: array, maxItems: 7, items: {type: integer}}
values:
  - &first
    flag: true
    count: 2
    ratio: 0.5
    whole: 3
    text: "a,b c"
    unicode: "héé😀a"
    unbounded: ab
    choice: a
    nothing: null
    either: 80
    data: aGk=
    timeout: 1h30m
    start: "2030-03-04T05:06:07.5+01:00"
    day: "2030-01-02"
    x-y: b
    a.b/c: 1
    a_b: 2
    a__b: 3
    namespace: ns
    nested: {inner: 1}
    twin: {inner: 1}
    open: {known: 1, other: 2}
    untyped: [1]
    anything: {a: 1}
    embedded: {apiVersion: v1, kind: Thing, metadata: {name: inside, labels: {a: b}}, more: 1}
    labels: {app: web}
    holes: {a: null, b: 1}
    numbers: [3, 1, 2]
    empty: []
    fractions: [1, 2.5]
    words: [a, b, a]
    many: [x]
    records: []
    set: [a, b]
    numberSet: [1, 2.5]
    daySet: ["2030-01-02"]
    objectSet: [{id: 1}]
    ports: [{name: a, port: 80, tags: [a], codes: [1, 2]}, {name: b, tags: [], codes: [0]}]
  - <<: *first
    flag: false
    count: 0
    ratio: -1000000.25
    text: "12"
    nothing: here
    either: "a"
    data: "+/8="
    timeout: 2 days
    start: "2030-12-31T23:59:59Z"
    open: {known: 1, another: 3}
    embedded: {apiVersion: v1, kind: Thing, metadata: {name: inside, labels: {a: c}}, more: 1}
    labels: {a: "", app: b}
    numbers: [1, 2, 3]
    fractions: []
    words: [b, a, a]
    set: [b, a]
    ports: [{name: b, tags: [], codes: [0]}, {name: a, port: 80, tags: [a], codes: [1, 2]}]
