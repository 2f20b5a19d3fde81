# Four good objects: a Namespace, a CRD, and one object that needs each.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Queue, plural: queues}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                partitions: {type: integer, minimum: 1}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: shop
data:
  currency: EUR
---
apiVersion: example.com/v1
kind: Queue
metadata:
  name: orders
  namespace: shop
spec:
  partitions: 3
---
# Two Services that each could have this node port, but not both.
apiVersion: v1
kind: Service
metadata:
  name: admin
  namespace: default
spec:
  type: NodePort
  ports:
    - {port: 80, nodePort: 30080}
---
apiVersion: v1
kind: Service
metadata:
  name: storefront
  namespace: default
spec:
  type: NodePort
  ports:
    - {port: 80, nodePort: 30080}
---
# Two webhooks deny this one. The API server names only the first to answer.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: importer
  namespace: default
spec:
  replicas: 50
  selector:
    matchLabels: {app: importer}
  template:
    metadata:
      labels: {app: importer}
    spec:
      containers:
        - {name: importer, image: "importer:1.4"}
---
# This one applies, and then a webhook denies every Pod that it makes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: default
  labels: {owner: shop-team}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - {name: web, image: "web:latest"}
