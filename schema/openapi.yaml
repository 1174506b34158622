openapi: 3.1.0
info:
  title: warden
  version: '1'
  description: docs/api.md is the manual. Later versions may add members to any answer.

paths:
  /healthz:
    get:
      operationId: health
      summary: Whether this warden is alive
      responses:
        '200': {description: 'It is, whatever Postgres and Kafka do.'}

  /readyz:
    get:
      operationId: readiness
      summary: Whether this warden can do its work
      responses:
        '200': {description: It reaches Postgres and Kafka.}
        '503':
          description: It lacks one of them, or is about to stop.
          content:
            application/json:
              schema:
                type: object
                required: [status, missing]
                properties:
                  status: {enum: [unready, draining]}
                  missing: {type: array, items: {enum: [postgres, kafka]}}

  /v1/requests:
    post:
      operationId: submitRequest
      summary: Submit a request, or cancel one
      description: Safe to repeat if it has a request_id. A malformed body gets the result `invalid`.
      security: [{agent: []}]
      parameters: [{$ref: '#/components/parameters/wait'}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: request.schema.json}}}
      responses:
        '200': {$ref: '#/components/responses/Final'}
        '202': {$ref: '#/components/responses/NotFinal'}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/requests/{request_id}:
    get:
      operationId: fetchResult
      summary: Fetch a request's result
      security: [{agent: []}]
      parameters:
        - {$ref: '#/components/parameters/request_id'}
        - {$ref: '#/components/parameters/wait'}
      responses:
        '200': {$ref: '#/components/responses/Final'}
        '202': {$ref: '#/components/responses/NotFinal'}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/requests/{request_id}/cancel:
    post:
      operationId: cancelRequest
      summary: Withdraw a request, and get its result
      description: An id that is not known yet is used up, so that its request can never run.
      security: [{agent: []}]
      parameters:
        - {$ref: '#/components/parameters/request_id'}
        - {$ref: '#/components/parameters/wait'}
      responses:
        '200': {$ref: '#/components/responses/Final'}
        '202': {$ref: '#/components/responses/NotFinal'}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/requests/{request_id}/output:
    get:
      operationId: readOutput
      summary: Read a piece of the output that the result had no room for
      security: [{agent: []}]
      parameters:
        - {$ref: '#/components/parameters/request_id'}
        - name: part
          in: query
          description: A key of the result's `output.kept`.
          schema: {type: string, default: stdout}
        - name: offset
          in: query
          schema: {type: integer, minimum: 0, default: 0}
        - name: length
          in: query
          schema: {type: integer, minimum: 1, maximum: 1048576, default: 1048576}
      responses:
        '200':
          description: The piece. Text starts and ends with a whole character.
          content:
            application/json:
              schema:
                type: object
                required: [request_id, part, offset, size]
                properties:
                  request_id: {type: string}
                  part: {type: string}
                  offset: {type: integer}
                  size: {type: integer, description: Of all that is kept of the part.}
                  next_offset: {type: integer, description: Absent at the end.}
                  marks: {type: array, items: {type: string}}
                  text: {type: string}
                  base64: {type: string}
                oneOf: [{required: [text]}, {required: [base64]}]
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '410':
          description: Its time is up, or the request has been erased.
          content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/requests/{request_id}/confirm:
    post:
      operationId: confirmRequest
      summary: Ask whether a request that was allowed may still go ahead
      security: [{agent: []}]
      parameters:
        - {$ref: '#/components/parameters/request_id'}
      responses:
        '200': {$ref: '#/components/responses/Final'}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '409':
          description: It was not allowed, its agent is frozen, or the rules have become stricter.
          content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/requests/{request_id}/report:
    post:
      operationId: reportOutput
      summary: Say what an allowed call gave, if its result has wants_output
      security: [{agent: []}]
      parameters:
        - {$ref: '#/components/parameters/request_id'}
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [output], properties: {output: {}}}
      responses:
        '200': {$ref: '#/components/responses/Final'}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/tools:
    get:
      operationId: listTools
      summary: List the agent's tools, with a JSON Schema of each one's parameters
      security: [{agent: []}]
      parameters:
        - name: format
          in: query
          schema: {enum: [warden, anthropic, openai, openai-responses, mcp], default: warden}
        - name: session
          in: query
          description: Fills in the defaults and choices that name a session.
          schema: {type: string, pattern: '^[A-Za-z0-9_-]{1,64}$'}
      responses:
        '200':
          description: All of them.
          content:
            application/json:
              schema:
                type: object
                required: [tools]
                properties: {tools: {type: array, items: {$ref: '#/components/schemas/Tool'}}}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/sessions:
    post:
      operationId: startSession
      summary: Start a session with a task, and issue its token
      security: [{start: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                task: {type: string}
                tools: {type: array, minItems: 1, items: {type: string}}
                time_ms: {type: integer, minimum: 1}
              additionalProperties: false
      responses:
        '200':
          description: The new session, and a token that is tied to it.
          content:
            application/json:
              schema:
                type: object
                required: [session_id, token]
                properties: {session_id: {type: string}, token: {type: string}}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/sessions/{session}/task:
    post:
      operationId: addToTask
      summary: Add a later prompt of the user's to the session's task
      security: [{start: []}]
      parameters: [{name: session, in: path, required: true, schema: {type: string}}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [task], properties: {task: {type: string}}}
      responses:
        '200':
          description: It is part of the task.
          content: {application/json: {schema: {type: object}}}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/sessions/{session}/end:
    post:
      operationId: endSession
      summary: Revoke the session's tokens, and end its task
      security: [{start: []}]
      parameters: [{name: session, in: path, required: true, schema: {type: string}}]
      responses:
        '200':
          description: It has ended.
          content: {application/json: {schema: {type: object}}}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/cells/{session}:
    get:
      operationId: showCell
      summary: Give the terms of the agent's cell
      security: [{start: []}]
      parameters: [{$ref: '#/components/parameters/cell'}]
      responses:
        '200':
          description: The terms.
          content:
            application/json:
              schema:
                type: object
                required: [agent, tools, declared, sandbox]
                properties:
                  agent: {type: string}
                  tools: {type: array, items: {type: string}}
                  declared: {type: boolean, description: The rules give the agent a `cell`.}
                  secrets: {type: string, description: Where the rule file's secrets are found.}
                  sandbox: {type: object, description: As in an action.}
                  staging: {type: object, description: Only if it has a tool that applies changes.}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/cells/{session}/start:
    post:
      operationId: startCell
      summary: Issue the token of a cell
      security: [{start: []}]
      parameters: [{$ref: '#/components/parameters/cell'}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [time_ms]
              properties:
                time_ms: {type: integer, minimum: 1}
                task: {type: string}
                tools: {type: array, minItems: 1, items: {type: string}}
      responses:
        '200':
          description: A token that is tied to the session.
          content:
            application/json:
              schema:
                type: object
                required: [token]
                properties: {token: {type: string}}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/cells/{session}/end:
    post:
      operationId: endCell
      summary: Revoke the token of a cell
      security: [{start: []}]
      parameters: [{$ref: '#/components/parameters/cell'}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [token]
              properties: {token: {type: string}}
      responses:
        '200':
          description: It is no longer valid.
          content:
            application/json:
              schema:
                type: object
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/cells/{session}/requests:
    post:
      operationId: submitCellRequest
      summary: Ask to apply a cell's changes, or cancel that
      security: [{start: []}]
      parameters: [{$ref: '#/components/parameters/cell'}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [request]
              properties:
                request: {$ref: request.schema.json}
                report: {type: object, description: An executor's list of the changes.}
      responses:
        '200': {$ref: '#/components/responses/CellRequest'}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
    get:
      operationId: fetchCellRequest
      summary: Look at that request
      security: [{start: []}]
      parameters: [{$ref: '#/components/parameters/cell'},
                   {name: request_id, in: query, required: true, schema: {type: string}}]
      responses:
        '200': {$ref: '#/components/responses/CellRequest'}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/approvals:
    get:
      operationId: listApprovals
      summary: List the requests that wait for people, oldest first
      security: [{account: []}]
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 100}}
        - {name: after, in: query, description: The last page's `next`., schema: {type: integer}}
      responses:
        '200':
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [approvals]
                properties:
                  approvals: {type: array, items: {$ref: '#/components/schemas/Summary'}}
                  next: {type: integer}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/approvals/{id}:
    get:
      operationId: showApproval
      summary: Show one request, waiting or not
      security: [{account: []}]
      parameters: [{$ref: '#/components/parameters/id'}]
      responses:
        '200':
          description: The request.
          content: {application/json: {schema: {$ref: '#/components/schemas/Whole'}}}
        '401': {$ref: '#/components/responses/NoToken'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/approvals/{id}/approve:
    post:
      operationId: approve
      summary: Approve a request
      security: [{account: []}]
      parameters: [{$ref: '#/components/parameters/id'}]
      requestBody: {$ref: '#/components/requestBodies/Ballot'}
      responses: &ballot
        '200': {$ref: '#/components/responses/Counted'}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '409': {$ref: '#/components/responses/TooLate'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/approvals/{id}/deny:
    post:
      operationId: deny
      summary: Deny a request
      security: [{account: []}]
      parameters: [{$ref: '#/components/parameters/id'}]
      requestBody: {$ref: '#/components/requestBodies/Ballot'}
      responses: *ballot

  /v1/approvals/{id}/undo:
    post:
      operationId: undo
      summary: Put back what a request applied. The reply's `id` is that of the undo, a new request
      security: [{account: []}]
      parameters: [{$ref: '#/components/parameters/id'}]
      responses: *ballot

  /v1/agents:
    get:
      operationId: listAgents
      summary: List the agents of the rules, and any other that has work or is frozen
      security: [{account: []}]
      responses:
        '200':
          description: All of them.
          content:
            application/json:
              schema:
                type: object
                required: [agents]
                properties: {agents: {type: array, items: {$ref: '#/components/schemas/Agent'}}}
        '401': {$ref: '#/components/responses/NoToken'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/agents/{name}/freeze:
    post:
      operationId: freezeAgent
      summary: Stop an agent and all that it has asked for. For approvers and admins
      security: [{account: []}]
      parameters: [{$ref: '#/components/parameters/name'}]
      responses: &freezing
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: object
                required: [name, frozen, stopped]
                properties: {name: {type: string}, frozen: {type: boolean}, stopped: {type: integer}}
        '401': {$ref: '#/components/responses/NoToken'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/agents/{name}/unfreeze:
    post:
      operationId: unfreezeAgent
      summary: Let a frozen agent ask again. For admins
      security: [{account: []}]
      parameters: [{$ref: '#/components/parameters/name'}]
      responses: *freezing

  /v1/audit/requests:
    get:
      operationId: findRequests
      summary: Find requests as they stand now, newest first; or with `after`, oldest first
      description: docs/audit.md has the filters.
      security: [{account: []}]
      parameters:
        - {$ref: '#/components/parameters/audit_agent'}
        - {$ref: '#/components/parameters/audit_session'}
        - {$ref: '#/components/parameters/audit_tool'}
        - {$ref: '#/components/parameters/audit_status'}
        - {$ref: '#/components/parameters/audit_rule'}
        - {$ref: '#/components/parameters/audit_approver'}
        - {$ref: '#/components/parameters/audit_actor'}
        - {$ref: '#/components/parameters/audit_kind'}
        - {$ref: '#/components/parameters/audit_text'}
        - {$ref: '#/components/parameters/audit_since'}
        - {$ref: '#/components/parameters/audit_until'}
        - {$ref: '#/components/parameters/audit_format'}
        - name: limit
          in: query
          description: 0 streams every match. The default is 50 for `json`, and otherwise 0.
          schema: {type: integer, minimum: 0, maximum: 1000}
        - {name: before, in: query, description: A request's id., schema: {type: string}}
        - {name: after, in: query, description: 'The same, or empty.', schema: {type: string}}
      responses:
        '200':
          description: A page of requests, or all of them.
          headers: {Warden-Next: {description: The same as `next`., schema: {type: string}}}
          content:
            application/json:
              schema:
                type: object
                required: [requests]
                properties:
                  requests: {type: array, items: {$ref: request_record.schema.json}}
                  next: {type: string, description: 'The `before`, or the `after`, of the next page.'}
            application/x-ndjson: {}
            text/csv: {}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/audit/events:
    get:
      operationId: listEvents
      summary: Find events of the audit trail, newest first; or with `after`, oldest first
      description: A page may be short and still have `next`. docs/audit.md has the filters.
      security: [{account: []}]
      parameters:
        - {$ref: '#/components/parameters/audit_agent'}
        - {$ref: '#/components/parameters/audit_session'}
        - {$ref: '#/components/parameters/audit_tool'}
        - {$ref: '#/components/parameters/audit_status'}
        - {$ref: '#/components/parameters/audit_rule'}
        - {$ref: '#/components/parameters/audit_approver'}
        - {$ref: '#/components/parameters/audit_actor'}
        - {$ref: '#/components/parameters/audit_kind'}
        - {$ref: '#/components/parameters/audit_text'}
        - {$ref: '#/components/parameters/audit_since'}
        - {$ref: '#/components/parameters/audit_until'}
        - {$ref: '#/components/parameters/audit_format'}
        - name: limit
          in: query
          description: 0 streams every match.
          schema: {type: integer, minimum: 0, maximum: 1000, default: 50}
        - {name: before, in: query, schema: {type: integer, minimum: 0}}
        - {name: after, in: query, schema: {type: integer, minimum: 0}}
      responses:
        '200': {$ref: '#/components/responses/Events'}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/audit/counts:
    get:
      operationId: countEvents
      summary: Count events or requests, in at most 10,000 groups
      security: [{account: []}]
      parameters:
        - {$ref: '#/components/parameters/audit_agent'}
        - {$ref: '#/components/parameters/audit_session'}
        - {$ref: '#/components/parameters/audit_tool'}
        - {$ref: '#/components/parameters/audit_status'}
        - {$ref: '#/components/parameters/audit_rule'}
        - {$ref: '#/components/parameters/audit_approver'}
        - {$ref: '#/components/parameters/audit_actor'}
        - {$ref: '#/components/parameters/audit_kind'}
        - {$ref: '#/components/parameters/audit_text'}
        - {$ref: '#/components/parameters/audit_since'}
        - {$ref: '#/components/parameters/audit_until'}
        - {$ref: '#/components/parameters/audit_format'}
        - {name: of, in: query, schema: {enum: [events, requests], default: events}}
        - name: by
          in: query
          explode: false
          schema:
            type: array
            items: {enum: [agent, session, tool, status, rule, approver, actor, kind, day, hour]}
      responses:
        '200':
          description: Each group has a member for each name in `by`.
          content:
            application/json:
              schema:
                type: object
                required: [counts]
                properties:
                  counts:
                    type: array
                    items:
                      type: object
                      oneOf: [{required: [events]}, {required: [requests]}]
                      properties: {events: {type: integer}, requests: {type: integer}}
            application/x-ndjson: {}
            text/csv: {}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/audit/requests/{id}:
    get:
      operationId: showStory
      summary: The events of one request, oldest first, by its id or its agent's request_id
      security: [{account: []}]
      parameters:
        - {$ref: '#/components/parameters/id'}
        - {$ref: '#/components/parameters/audit_agent'}
        - {$ref: '#/components/parameters/audit_format'}
        - {name: after, in: query, schema: {type: integer, minimum: 0}}
      responses:
        '200': {$ref: '#/components/responses/Events'}
        '400': {$ref: '#/components/responses/Malformed'}
        '401': {$ref: '#/components/responses/NoToken'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/jobs/claim:
    post:
      operationId: claimJob
      summary: Claim a job, or renew its lease
      security: [{executorKey: [], executorSignature: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: claim.schema.json}}}
      responses:
        '200':
          description: The lease. Only `run` lets the job start or go on.
          headers: {warden-signature: {required: true, schema: {type: string}}}
          content: {application/json: {schema: {$ref: lease.schema.json}}}
        '403': {$ref: '#/components/responses/Forbidden'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/executors/offer:
    post:
      operationId: offerLevels
      summary: Say which levels of isolation an executor has. Signed for warden-offer-v1
      security: [{executorKey: [], executorSignature: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [levels, made_at]
              properties:
                levels: {type: array, maxItems: 16, items: {type: string}}
                made_at: {type: integer, description: In ms since 1970. An older offer is ignored.}
      responses:
        '200': {description: Taken., content: {application/json: {schema: {type: object}}}}
        '403': {$ref: '#/components/responses/Forbidden'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/slack/actions:
    post:
      operationId: takeSlackClick
      summary: Take a click on a message's button. The decision follows the answer
      security: [{slackTimestamp: [], slackSignature: []}]
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema: {type: object, properties: {payload: {type: string}}}
      responses:
        '200': {description: Slack has signed it.}
        '400': {description: The payload is not JSON.}
        '401': {description: The signature or its time is wrong.}
        '404': {description: The warden has no signing secret.}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}

components:
  securitySchemes:
    agent: {type: http, scheme: bearer, description: From `warden agent token NAME`.}
    start: {type: http, scheme: bearer, description: From `warden agent token NAME --start`.}
    account: {type: http, scheme: bearer, description: From `warden user token NAME`.}
    executorKey: {type: apiKey, in: header, name: warden-executor}
    executorSignature: {type: apiKey, in: header, name: warden-signature}
    slackTimestamp: {type: apiKey, in: header, name: X-Slack-Request-Timestamp}
    slackSignature: {type: apiKey, in: header, name: X-Slack-Signature}

  parameters:
    id: {name: id, in: path, required: true, schema: {type: string}}
    cell: {name: session, in: path, required: true, schema: {type: string, pattern: '^cell-'}}
    name: {name: name, in: path, required: true, schema: {type: string}}
    audit_agent: {name: agent, in: query, schema: {type: string}}
    audit_session: {name: session, in: query, schema: {type: string}}
    audit_tool: {name: tool, in: query, schema: {type: string}}
    audit_status: {name: status, in: query, schema: {type: string}}
    audit_rule: {name: rule, in: query, schema: {type: string}}
    audit_approver: {name: approver, in: query, schema: {type: string}}
    audit_actor: {name: actor, in: query, schema: {type: string}}
    audit_kind: {name: kind, in: query, schema: {type: string}}
    audit_text: {name: text, in: query, schema: {type: string}}
    audit_since: {name: since, in: query, schema: {type: string}}
    audit_until: {name: until, in: query, schema: {type: string}}
    audit_format: {name: format, in: query, schema: {enum: [json, jsonl, csv], default: json}}
    request_id:
      name: request_id
      in: path
      required: true
      schema: {type: string, pattern: '^[A-Za-z0-9_.:-]{1,128}$'}
    wait:
      name: wait
      in: query
      description: How many seconds to wait for the final result.
      schema: {type: integer, minimum: 0, maximum: 300, default: 0}

  requestBodies:
    Ballot:
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            properties:
              digest: {type: string, minLength: 1, description: It counts only for this action.}
              preview: {type: string, minLength: 1, description: It counts only for this preview.}
              changes: {type: string, minLength: 1, description: It counts only for this change set.}
              omit:
                type: array
                items: {type: string}
                description: With an approval of an apply, the paths of the files to leave out.
              set: {type: object, description: 'With an approval, parameters to replace or add.'}
              unset:
                type: array
                items: {type: string}
                description: With an approval, the names of parameters to leave out.
              note: {type: string, description: 'At most 2,000 bytes.'}

  responses:
    CellRequest:
      description: Where the request stands.
      content:
        application/json:
          schema:
            type: object
            required: [id, status]
            properties:
              id: {type: string}
              status: {type: string}
              result: {$ref: result.schema.json}
              omit: {type: array, items: {type: string}, description: What approvers left out.}
    Events:
      description: A page of events.
      headers: {Warden-Next: {description: The same as `next`., schema: {type: integer}}}
      content:
        application/json:
          schema:
            type: object
            required: [events]
            properties:
              events: {type: array, items: {$ref: event.schema.json}}
              next: {type: integer, description: 'The `before`, or the `after`, of the next page.'}
        application/x-ndjson: {}
        text/csv: {}
    Final:
      description: The final result, whatever its status.
      content: &result {application/json: {schema: {$ref: result.schema.json}}}
    NotFinal:
      description: A result with the status `pending`.
      headers:
        Retry-After: {description: Too many calls were waiting., schema: {type: integer}}
      content: *result
    Counted:
      description: The decision counted.
      content:
        application/json:
          schema:
            type: object
            required: [id, status, message]
            properties: {id: {type: string}, status: {type: string}, message: {type: string}}
    Malformed:
      description: The path, the query or the body is wrong.
      content: &error {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
    NoToken: {description: No live token of the right kind., content: *error}
    Forbidden: {description: This caller may not do that., content: *error}
    NotFound: {description: No such request or agent., content: *error}
    TooLate: {description: It cannot be decided as it was shown., content: *error}
    TooLarge: {description: The body is too large., content: *error}
    Unavailable: {description: The warden cannot answer now. Try again., content: *error}

  schemas:
    Error:
      type: object
      required: [error]
      properties: {error: {type: string}}
    Tool:
      type: object
      properties:
        name: {type: string}
        description: {type: string}
        input_schema: {type: object}
        runs: {type: boolean, description: False if the caller does the work.}
        marks: {type: array, items: {type: string}}
        type: {const: function}
        function: {type: object, required: [name, description, parameters]}
        parameters: {type: object}
        strict: {const: false}
        inputSchema: {type: object}
      oneOf:
        - {title: warden and anthropic, required: [name, description, input_schema]}
        - {title: openai, required: [type, function]}
        - {title: openai-responses, required: [type, name, description, parameters, strict]}
        - {title: mcp, required: [name, description, inputSchema]}
    Agent:
      type: object
      required: [name, frozen, owners, tools, waiting, jobs]
      properties:
        name: {type: string}
        in_rules: {type: boolean}
        frozen: {type: boolean}
        frozen_at: {type: string, format: date-time}
        frozen_by: {type: string, description: 'An account, or `shell:USER`.'}
        frozen_by_breaker: {type: boolean}
        team: {type: string}
        owners: {type: array, items: {type: string}}
        tools: {type: array, items: {type: string}}
        waiting: {type: integer}
        jobs: {type: integer}
    Summary:
      type: object
      required: [id, agent, request_id, status, created_at]
      properties:
        id: {type: string, description: Unique across agents.}
        agent: {type: string}
        request_id: {type: string}
        session_id: {type: string}
        tool_name: {type: string}
        parameters: {type: object}
        digest: {type: string}
        status: {type: string, description: 'That of a result, or checking, queued or running.'}
        rule: {type: string}
        created_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time}
        replaced_by: {type: string}
        changes_summary: {type: string, description: Its change set in a few words.}
    Whole:
      allOf: [{$ref: '#/components/schemas/Summary'}]
      properties:
        masked: {const: true, description: Sensitive values are masked for this account.}
        action: {type: object}
        preview:
          type: object
          description: Only for approvers and admins. It has `missing`, or else `output` and the rest.
          properties:
            digest: {type: string, description: Absent if the preview binds nothing.}
            changed: {const: true}
            missing: {type: string}
            action: {type: object}
            summary: {type: string}
            reason: {type: string}
            output: {type: object}
        changes:
          type: object
          description: Only for approvers and admins. The change set of docs/messages.md, with diffs.
          required: [digest]
          properties:
            tables:
              type: array
              description: Of SQL, in place of `files`. See docs/sql.md.
              items: {type: object, required: [schema, name, inserted, updated, deleted]}
            digest: {type: string}
            changed: {const: true, description: People were first shown another.}
            omitted: {type: array, items: {type: string}, description: What approvers left out.}
            files:
              type: array
              items:
                type: object
                required: [path, change]
                properties:
                  path: {type: string}
                  change: {enum: [added, modified, deleted]}
                  plus: {type: integer}
                  minus: {type: integer}
                  diff: {type: string}
        printed: {$ref: 'result.schema.json#/properties/printed'}
        may_approve: {type: boolean, description: This account's approval by the API would count.}
        changed_from: {type: string, description: The id of the request that was changed into this.}
        changed_by: {type: string, description: The account that changed it.}
        changed_to: {type: string, description: The id of the request that this was changed into.}
        rules_now_deny: {type: string, description: Why the present rules would deny it.}
        rules_now_need:
          type: array
          items: {type: object}
          description: As `needs`, if the present rules demand other approvals.
        may_undo: {const: true, description: This account may undo what it applied.}
        undo: {type: string, description: The id of its undo that has succeeded or is under way.}
        undone_by: {type: string, description: The account whose undo of it has succeeded.}
        undoes: {type: string, description: 'Of an undo, the id of the request that it undoes.'}
        task: {type: string, description: What the session's user asked for.}
        sources:
          type: array
          description: Other values, and what vouches for each. One with no source has none.
          items:
            type: object
            required: [parameter, value]
            additionalProperties: {type: string}
        origin:
          type: array
          description: Values that the agent first met in the output of a tool marked untrusted.
          items:
            type: object
            required: [parameter, value, id, request_id, tool_name, seen_at]
            properties:
              parameter: {type: string}
              value: {type: string}
              id: {type: string}
              request_id: {type: string}
              tool_name: {type: string}
              seen_at: {type: string, format: date-time}
        justification: {type: string}
        source_log_line: {type: string}
        needs:
          type: array
          items:
            type: object
            required: [rule, reason, count, web_only, approved_by, missing]
            properties:
              rule: {type: string}
              reason: {type: string}
              group: {type: string}
              count: {type: integer}
              web_only: {type: boolean}
              signed_in_within: {type: string, description: Such as 10m.}
              barred: {type: array, items: {type: string}}
              approved_by: {type: array, items: {type: string}}
              missing: {type: integer}
        decided_by: {type: array, items: {type: string}}
        result: {$ref: result.schema.json}
