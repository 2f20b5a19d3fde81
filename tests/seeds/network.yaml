apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  sessionAffinity: ClientIP
  sessionAffinityConfig: {clientIP: {timeoutSeconds: 600}}
  ports:
    - {name: http, port: 80, targetPort: http, appProtocol: kubernetes.io/h2c}
    - {name: dns, port: 53, targetPort: 5353, protocol: UDP}
---
apiVersion: v1
kind: Service
metadata: {name: balancer}
spec:
  type: LoadBalancer
  selector: {app: web}
  externalTrafficPolicy: Local
  internalTrafficPolicy: Local
  loadBalancerClass: example.com/internal
  loadBalancerSourceRanges: [192.0.2.0/24]
  externalIPs: [198.51.100.4]
  ipFamilyPolicy: PreferDualStack
  ipFamilies: [IPv4]
  ports: [{port: 443}]
---
apiVersion: v1
kind: Service
metadata: {name: exposed}
spec: {type: NodePort, selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: headless}
spec: {clusterIP: None, publishNotReadyAddresses: true, selector: {app: database}}
---
apiVersion: v1
kind: Service
metadata: {name: alias}
spec: {type: ExternalName, externalName: database.example.com.}
---
apiVersion: v1
kind: Endpoints
metadata: {name: outside}
subsets:
  - addresses: [{ip: 192.0.2.10, hostname: one, nodeName: node-1}]
    notReadyAddresses: [{ip: 192.0.2.11}]
    ports: [{name: http, port: 80, appProtocol: http}, {name: dns, port: 53, protocol: UDP}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: outside-1, labels: {kubernetes.io/service-name: outside}}
addressType: IPv4
endpoints:
  - {addresses: [192.0.2.10], hostname: one, nodeName: node-1, zone: a, conditions: {ready: true}, hints: {forZones: [{name: a}]}}
ports: [{name: http, port: 80, appProtocol: http}, {port: 53, protocol: UDP}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop, annotations: {kubernetes.io/ingress.class: public}}
spec:
  ingressClassName: public
  defaultBackend: {resource: {apiGroup: example.com, kind: Bucket, name: static}}
  tls: [{hosts: [shop.example.com, "*.shop.example.com"], secretName: shop-tls}]
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /api, pathType: Prefix, backend: {service: {name: web, port: {name: http}}}}
          - {path: /img/(.*), pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
    - host: "*.shop.example.com"
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: public}
spec:
  controller: example.com/ingress
  parameters: {apiGroup: example.com, kind: Settings, name: public, scope: Namespace, namespace: edge}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: web}
spec:
  podSelector: {matchLabels: {app: web}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - {podSelector: {}, namespaceSelector: {matchExpressions: [{key: team, operator: NotIn, values: [guests]}]}}
        - {ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}
      ports: [{port: http}]
  egress: [{to: [{ipBlock: {cidr: "2001:db8::/32"}}], ports: [{protocol: UDP, port: 5000, endPort: 5010}]}]
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.seeds.example.com}
spec:
  group: seeds.example.com
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 10
  insecureSkipTLSVerify: true
  service: {namespace: default, name: absent, port: 8443}
