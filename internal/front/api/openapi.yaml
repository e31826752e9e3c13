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
    token: {type: http, scheme: bearer, description: "Made with counterfoil token create. Every GET needs the scope read"}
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
    Error:
      type: object
      required: [error]
      properties:
        error: {type: string, description: The cause and the next step}
