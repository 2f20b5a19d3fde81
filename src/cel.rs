//! CEL as Kubernetes sets it up: its libraries, its types and bounded evaluation.
