# What other packages serve under /v1. openapi.go adds this package's routes.
openapi: 3.1.0
info:
  title: Counterfoil
  version: "1"
  description: >-
    Receipts of agents' decisions, and what changes to data mean for them. No answer holds a
    prompt, an argument or a result, but runs come with the labels that the application gave them.
    Members may be added to any object in a later release.
  license: {name: Apache-2.0, identifier: Apache-2.0}
security:
  - token: []
paths:
  /v1/status:
    get:
      operationId: getStatus
      summary: Whether a run is sealed, and whether it still stands
      description: Give exactly one parameter.
      parameters:
        - {name: id, in: query, schema: {type: string}, description: "A receipt's id, which may be shortened"}
        - {name: trace, in: query, schema: {type: string}, description: A trace id or a traceparent header}
        - {name: ref, in: query, schema: {type: string}, description: The key that the application set as dbom.ref}
      responses:
        "200":
          description: The run is sealed, pending or refused
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        "404":
          description: No span or receipt matches
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/changes:
    post:
      operationId: pushChanges
      summary: Deliver DataHub's change events
      description: It needs a token with the scope changes. The body may be compressed with gzip.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: [object, array], description: "MetadataChangeLog events, bare or in an envelope"}
      responses:
        "200":
          description: What the events caused is stored
          content:
            application/json:
              schema:
                type: object
                required: [events, sets, unreadable]
                properties:
                  events: {type: integer}
                  sets: {type: array, items: {type: string}, description: The ids of the sets of changes that are new}
                  unreadable: {type: integer}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/lineage:
    post:
      operationId: pushLineage
      summary: Deliver OpenLineage events
      description: It needs a token with the scope changes. The body may be compressed with gzip.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: [object, array], description: One event or an array of them}
      responses:
        "200":
          description: What the events report is stored. The answer is as for /v1/changes
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/recalls:
    post:
      operationId: openRecall
      summary: Recall the decisions that rest on something that was wrong
      description: It needs a token with the scope changes, whose name is recorded as who opened it. Give exactly one cause.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                asset: {type: string, description: The name or URN of an asset}
                fields: {type: array, items: {type: string}, description: "With asset, its columns; with none, all of it"}
                model: {type: string, description: "The name of a model; a last * matches any ending"}
                prompt: {type: string, description: "NAME@VERSION, of which either side can be left out"}
                prompt_of: {type: string, description: "The id of a run, for its system instructions"}
                tool: {type: string}
                agent: {type: string, description: NAME or NAME@VERSION}
                document: {type: string, description: The id or source of a retrieved document}
                decision: {type: string, description: The id of a run}
                ref: {type: string, description: The key that the application set as dbom.ref}
                from: {type: string, description: "The start of the window: an RFC 3339 time or a UTC date"}
                until: {type: string, description: "The end of the window, which is left out of it; with none, it stays open"}
                follow_writes: {type: boolean, description: Take runs that read what an affected run wrote to be at risk}
                reason: {type: string, description: "The receipt commits to it, and it is not stored"}
      responses:
        "200":
          description: The same recall was stated before, and nothing was added
          content: {application/json: {schema: {$ref: "#/components/schemas/Campaign"}}}
        "201":
          description: The campaign is sealed
          content: {application/json: {schema: {$ref: "#/components/schemas/Campaign"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/gate:
    post:
      operationId: askGate
      summary: Whether an agent may call one of its tools
      description: It needs a token with the scope gate. Make the call only if the answer has proceed.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [tool]
              properties:
                tool: {type: string}
                arguments: {type: object, description: "They are stored only encrypted, and only if the call is held"}
                effect: {type: string, enum: [read, reversible, irreversible, unknown], default: unknown}
                reads: {$ref: "#/components/schemas/Names", description: The tables and URNs that the run or the tool reads}
                agent: {type: string}
                agent_version: {type: string}
                sub_agents: {$ref: "#/components/schemas/Names", description: NAME or NAME@VERSION of each sub-agent that the call is made within}
                trace_id: {type: string, description: "The run's trace, in 32 hex digits"}
                span_id: {type: string, description: "The call's span, in 16 hex digits"}
                conversation: {$ref: "#/components/schemas/Names"}
                ref: {$ref: "#/components/schemas/Names", description: The application's keys for the run}
                follows: {$ref: "#/components/schemas/Names", description: The trace ids of earlier runs that it rests on}
                follows_ref: {$ref: "#/components/schemas/Names", description: The keys of earlier runs that it rests on}
                model: {$ref: "#/components/schemas/Names"}
                prompt: {$ref: "#/components/schemas/Names", description: NAME@VERSION}
                documents: {$ref: "#/components/schemas/Names", description: The ids or sources of retrieved documents}
                call_id: {type: string, description: The model's id for the call}
                plan: {type: string, description: The plan that this call was held as}
                request_id: {type: string, description: "Random for each invocation of the tool, and the same on its retries"}
      responses:
        "200":
          description: "The verdict is recorded, whatever it is"
          content:
            application/json:
              schema:
                type: object
                required: [proceed, state, verdict, severity, rules, message, receipt, recalls]
                properties:
                  proceed: {type: boolean}
                  state: {type: string, enum: [allowed, released, held, rejected, used, denied]}
                  verdict: {type: string, enum: [allow, warn, redact, review, deny]}
                  severity: {type: string}
                  rules: {type: array, items: {type: string}}
                  message: {type: string, description: For the agent's model to read}
                  receipt: {type: string, description: The verdict's receipt}
                  outcome: {type: string, description: The receipt of the release}
                  plan: {type: string}
                  approvers: {type: integer}
                  expires: {type: string, format: date-time}
                  redact: {type: array, items: {type: string}}
                  shadow: {type: boolean}
                  recalls:
                    type: array
                    items:
                      type: object
                      required: [campaign, cause, about, state, reason, quarantined]
                      properties:
                        campaign: {type: string}
                        cause: {type: string, enum: [asset, model, prompt, tool, agent, document, decision]}
                        about: {type: string}
                        state: {type: string, enum: [stale, at-risk, unknown]}
                        reason: {type: string}
                        quarantined: {type: boolean}
                        used: {type: string}
                        chain: {type: array, items: {type: string}, description: "Receipts' ids, or run:TRACE-SPAN for a run that has none yet"}
                        links: {type: array, items: {type: string}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/gate/{plan}:
    get:
      operationId: pollGate
      summary: How a held call stands
      description: "It needs the token that asked, with the scope gate. It records nothing, and uses no approval up."
      parameters:
        - {name: plan, in: path, required: true, schema: {type: string}, description: The plan's whole id}
      responses:
        "200":
          description: Ask again by POST once the state is not held
          content:
            application/json:
              schema:
                type: object
                required: [plan, state, approvals, approvers]
                properties:
                  plan: {type: string}
                  state: {type: string, enum: [held, approved, rejected, used, void]}
                  approvals: {type: integer}
                  approvers: {type: integer}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/heap-profile:
    get:
      operationId: getHeapProfile
      summary: Which functions have allocated the server's memory
      responses:
        "200":
          description: A profile in the format of pprof
          content: {application/octet-stream: {}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/forward-auth:
    get:
      operationId: askAboutAsset
      summary: Whether a reverse proxy may serve an asset
      description: It needs no token, answers every method alike, and sends no body.
      security: []
      parameters:
        - {name: urn, in: query, required: true, schema: {type: string}, description: The asset's URN}
      responses:
        "204": {description: Nothing holds it}
        "400": {description: The parameter is missing or not a URN}
        "451": {description: The rights to it were revoked}
        "503": {description: The ledger could not answer}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "Made with counterfoil token create. Every GET but the gate's needs the scope read"}
  parameters:
    id: {name: id, in: path, required: true, schema: {type: string}, description: "An id, or at least its first 4 hex digits"}
  responses:
    Refusal:
      description: >-
        400: the request is at fault. 401, 403: the token is missing or will not do.
        404: the id names nothing. 503: send it again after Retry-After.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Object: {type: object}
    Names: {type: [string, array], items: {type: string}, description: "One string, or up to 1,000"}
    Error:
      type: object
      required: [error]
      properties:
        error: {type: string, description: The cause and the next step}
