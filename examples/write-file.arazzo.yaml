# Runs commands from an Arazzo workflow. With a server running, in this directory:
#
#   curl -o openapi.json "$URL/openapi.json"
#   npx @redocly/cli respect write-file.arazzo.yaml --input token="$TOKEN" --input text='any $text'
arazzo: 1.0.1
info:
  title: Write a file and read it back
  version: 1.0.0
sourceDescriptions:
  - name: runward
    type: openapi
    url: ./openapi.json
workflows:
  - workflowId: write-file
    summary: Write text to greeting.txt in the workspace, and check the result.
    inputs:
      type: object
      required: [token, text]
      properties:
        token:
          type: string
          format: password
        text:
          type: string
    parameters:
      - name: Authorization
        in: header
        value: Bearer {$inputs.token}
    steps:
      - stepId: write
        description: The text is an argument of the script and not a part of it, so it needs no quoting.
        operationId: run_command
        requestBody:
          contentType: application/json
          payload:
            command: sh
            args: [-c, 'printf %s "$1" > greeting.txt', sh, $inputs.text]
        successCriteria:
          # A command that fails is still a 200, so check both.
          - condition: $statusCode == 200
          - condition: $response.body#/exitCode == 0
      - stepId: read
        operationId: run_command
        requestBody:
          contentType: application/json
          payload:
            command: cat
            args: [greeting.txt]
        successCriteria:
          - condition: $statusCode == 200
          - condition: $response.body#/exitCode == 0
        outputs:
          text: $response.body#/stdout
    outputs:
      text: $steps.read.outputs.text
