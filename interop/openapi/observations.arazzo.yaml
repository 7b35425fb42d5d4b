# Gets each kind of observation from real jobs. Redocly checks every response against the description's schema.
arazzo: 1.0.1
info:
  title: Observations of real jobs
  version: 1.0.0
sourceDescriptions:
  - name: runward
    type: openapi
    url: ./openapi.json
workflows:
  - workflowId: observations
    inputs:
      type: object
      properties:
        token: {type: string, format: password}
    parameters:
      - name: Authorization
        in: header
        value: Bearer {$inputs.token}
    steps:
      - stepId: start
        operationId: run_shell
        parameters: [{name: session_id, in: path, value: default}]
        requestBody:
          contentType: application/json
          payload: {command: 'sleep 60 & cat', keep_stdin: true, wait_secs: 0}
        successCriteria: [{condition: $statusCode == 200}]
        outputs:
          id: $response.body#/job_id
      - stepId: type
        operationId: send_input
        requestBody:
          contentType: application/json
          payload:
            job_id: $steps.start.outputs.id
            input: "hi\n"
            close: true
        successCriteria: [{condition: $statusCode == 200}]
      - stepId: observe
        operationId: observe_jobs
        requestBody:
          contentType: application/json
          payload:
            jobs:
              - job_id: $steps.start.outputs.id
              - job_id: job_unknown
            until: exit
        successCriteria: [{condition: $statusCode == 200}]
      - stepId: read
        operationId: read_output
        requestBody:
          contentType: application/json
          payload:
            job_id: $steps.start.outputs.id
        successCriteria: [{condition: $statusCode == 200}]
      - stepId: list
        operationId: list_jobs
        requestBody:
          contentType: application/json
          payload: {limit: 1}
        successCriteria: [{condition: $statusCode == 200}]
      - stepId: start-another
        operationId: run_shell
        parameters: [{name: session_id, in: path, value: default}]
        requestBody:
          contentType: application/json
          payload: {command: sleep 60, pty: true, wait_secs: 0}
        successCriteria: [{condition: $statusCode == 200}]
        outputs:
          id: $response.body#/job_id
      - stepId: stop
        operationId: stop_job
        requestBody:
          contentType: application/json
          payload:
            job_id: $steps.start-another.outputs.id
        successCriteria: [{condition: $statusCode == 200}]
