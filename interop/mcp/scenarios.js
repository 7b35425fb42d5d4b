// Every server scenario of the conformance suite is in APPLY or in LEFT_OUT.

// Each runs once for every revision that the suite lists for it. A warning counts as a failure.
export const APPLY = [
  "server-initialize",
  "server-stateless",
  "ping",
  "tools-list",
  "tools-call-simple-text",
  "tools-call-image",
  "tools-call-error",
  "tools-call-with-progress",
  "dns-rebinding-protection",
  "server-sse-multiple-streams",
  "caching",
  "http-header-validation",
  "tasks-lifecycle",
  "tasks-capability-negotiation",
  "tasks-wire-fields",
  "tasks-request-state-removal",
  "tasks-request-headers",
  "tasks-dispatch-and-envelope",
  "input-required-result-request-state",
  "input-required-result-missing-input-response",
  "input-required-result-result-type",
  "input-required-result-unsupported-methods",
  "input-required-result-tampered-state",
  "input-required-result-validate-input",
];

// The one revision of a scenario that applies, where its others need an Mcp-Session-Id.
export const ONLY_REVISION = { "server-sse-multiple-streams": "2026-07-28" };

// Checks within those that ask for something we do not offer.
export const UNTESTABLE_CHECKS = {
  caching: {
    "sep-2549-prompts-list-caching-hints": "we advertise no prompts",
    "sep-2549-resources-list-caching-hints": "we advertise no resources",
    "sep-2549-resources-templates-list-caching-hints": "we advertise no resources",
  },
  "server-stateless": {
    "sep-2575-server-rejects-undeclared-capability": "no tool requires a capability of the client",
    "sep-2575-missing-capability-http-400": "no tool requires a capability of the client",
  },
  "tasks-request-headers": {
    "tasks-headers-tolerate-mcp-method-on-tools-call": "it wants a greeting as the whole text; ours starts with the job's state",
  },
  "tasks-lifecycle": {
    "sep-2663-tasks-get-status-failed": "a job always has a result, so no task ends in a protocol error",
  },
};

export const LEFT_OUT = {
  "we advertise no resources": [
    "resources-list",
    "resources-read-text",
    "resources-read-binary",
    "resources-templates-read",
    "resources-subscribe",
    "resources-unsubscribe",
    "sep-2164-resource-not-found",
  ],
  "we advertise no prompts": [
    "prompts-list",
    "prompts-get-simple",
    "prompts-get-with-args",
    "prompts-get-embedded-resource",
    "prompts-get-with-image",
    "input-required-result-non-tool-request",
  ],
  "we advertise no logging": ["logging-set-level", "tools-call-with-logging"],
  "we advertise no completions": ["completion-complete"],
  "we advertise no skills": ["sep-2640-skills-directory", "sep-2640-skills-enumeration", "sep-2640-skills-manifest"],
  "we issue no Mcp-Session-Id": ["server-session-lifecycle", "server-sse-polling"],
  "before 2026-07-28, elicitation over HTTP needs an Mcp-Session-Id; tests/it/mcp/elicitation.rs tries it over stdio": [
    "tools-call-elicitation",
    "elicitation-sep1034-defaults",
    "elicitation-sep1330-enums",
  ],
  "no tool returns audio or an embedded resource": [
    "tools-call-audio",
    "tools-call-embedded-resource",
    "tools-call-mixed-content",
  ],
  "no tool asks for sampling or roots": [
    "tools-call-sampling",
    "input-required-result-basic-sampling",
    "input-required-result-basic-list-roots",
    "input-required-result-capability-check",
    "input-required-result-multiple-input-requests",
  ],
  "no tool's schema has $defs or x-mcp-header": ["json-schema-2020-12", "http-custom-header-server-validation"],
  "it expects the suite's own forms, such as `user_name`, and ours is one approval": [
    "input-required-result-basic-elicitation",
    "input-required-result-multi-round",
    "input-required-result-ignore-extra-params",
    "tasks-mrtr-composition",
  ],
  "a task never asks for input": ["tasks-mrtr-input"],
  "no tool requires the tasks extension": ["tasks-required-task-error"],
  "we send no notifications of tasks, which are optional": ["tasks-status-notifications"],
};
