# The recommended rules, with every warning made an error.
extends: [recommended-strict]
telemetry: 'off'
