apiVersion: shop.example.com/v1
kind: Cache
metadata:
  name: sessions
  namespace: shop
spec:
  minReplicas: 2
  maxReplicas: 4
  eviction: lru
