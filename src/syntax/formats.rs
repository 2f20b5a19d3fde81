//! OpenAPI string formats, as the API server defines them.
