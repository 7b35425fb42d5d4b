//! HTTP, tokens and the OpenAPI description.
