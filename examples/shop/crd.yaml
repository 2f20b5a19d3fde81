apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: caches.shop.example.com
spec:
  group: shop.example.com
  scope: Namespaced
  names:
    kind: Cache
    plural: caches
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
              required: [maxReplicas]
              properties:
                minReplicas:
                  type: integer
                  minimum: 1
                  default: 1
                maxReplicas:
                  type: integer
                eviction:
                  type: string
                  enum: [lru, lfu]
              x-kubernetes-validations:
                - rule: self.minReplicas <= self.maxReplicas
                  message: must not be above maxReplicas
                  fieldPath: .minReplicas
