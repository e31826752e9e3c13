package datahub

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

const (
	entityPath   = "/openapi/v3/entity/"
	urnsPerRead  = 1000
	itemsPerPage = "1000"
)

// An Entity is a URN and some of its aspects, by name.
type Entity struct {
	URN     string
	Aspects map[string]Aspect
}

// An Aspect is one named part of an entity's metadata.
type Aspect struct {
	// Value is the aspect as JSON.
	Value []byte
	// Version is the version that was read. In a write it is a precondition:
	// the version that DataHub must still hold, [VersionAbsent], or empty for
	// none.
	Version string
	// Modified is when DataHub stored this version, if it said. Writes ignore it.
	Modified time.Time
}

// VersionAbsent is the precondition that an aspect does not exist yet.
const VersionAbsent = "-1"

// Removed reports whether the entity is soft-deleted. It needs the status aspect.
func (e Entity) Removed() bool {
	var status struct {
		Removed bool `json:"removed"`
	}
	return json.Unmarshal(e.Aspects["status"].Value, &status) == nil && status.Removed
}

type wireEntity struct {
	URN     string                `json:"urn"`
	Aspects map[string]wireAspect `json:",embed"`
}

type wireAspect struct {
	Value          jsontext.Value    `json:"value,omitzero"`
	Headers        map[string]string `json:"headers,omitzero"`
	SystemMetadata struct {
		Version string `json:"version"`
	} `json:"systemMetadata,omitzero"`
	AuditStamp stamp `json:"auditStamp,omitzero"`
}

type stamp struct {
	Time  int64  `json:"time"`
	Actor string `json:"actor"`
}

func (w wireEntity) entity() Entity {
	e := Entity{URN: w.URN, Aspects: make(map[string]Aspect, len(w.Aspects))}
	for name, read := range w.Aspects {
		aspect := Aspect{Value: read.Value, Version: read.SystemMetadata.Version}
		if read.AuditStamp.Time > 0 {
			aspect.Modified = time.UnixMilli(read.AuditStamp.Time).UTC()
		}
		if len(aspect.Value) > 0 {
			e.Aspects[name] = aspect
		}
	}
	return e
}

// Get reads the named aspects of entities of any type, in batches, along with
// their key and status. It sees a write at once. The result leaves out what does
// not exist, malformed URNs too, and includes soft-deleted entities.
func (c *Client) Get(ctx context.Context, urns []string, aspects ...string) (map[string]Entity, error) {
	byType := map[string][]string{}
	for _, u := range slices.Compact(slices.Sorted(slices.Values(urns))) {
		if urn.Valid(u) {
			byType[urn.Type(u)] = append(byType[urn.Type(u)], u)
		}
	}
	found := make(map[string]Entity, len(urns))
	for _, entityType := range slices.Sorted(maps.Keys(byType)) {
		for batch := range slices.Chunk(byType[entityType], urnsPerRead) {
			entities, err := c.batchGet(ctx, entityType, batch, aspects)
			if statusOf(err) == http.StatusBadRequest && !essentialTypes[entityType] {
				break // The server has no such type, so it has none of these.
			}
			if err != nil {
				return nil, err
			}
			for _, read := range entities {
				if e := read.entity(); len(e.Aspects) > 0 {
					found[e.URN] = e
				}
			}
		}
	}
	return found, nil
}

// essentialTypes are those whose refusal must not pass for absence.
var essentialTypes = map[string]bool{"dataset": true, "schemaField": true, "document": true, "incident": true}

func (c *Client) batchGet(ctx context.Context, entityType string, urns, aspects []string) ([]wireEntity, error) {
	// Without the key, an entity that lacks the other aspects looks absent.
	wanted := map[string]wireAspect{urn.KeyAspect(entityType): {}, "status": {}}
	for _, name := range aspects {
		wanted[name] = wireAspect{}
	}
	body := make([]wireEntity, len(urns))
	for i, u := range urns {
		body[i] = wireEntity{u, wanted}
	}
	var entities []wireEntity
	err := c.do(ctx, request{
		method: http.MethodPost, path: entityPath + entityType + "/batchGet?systemMetadata=true", body: body,
		action: "read " + entityType + " entities", privilege: readPrivilege,
	}, &entities)
	return entities, err
}

// Exists reports which of urns are in DataHub and not soft-deleted.
func (c *Client) Exists(ctx context.Context, urns ...string) (map[string]bool, error) {
	entities, err := c.Get(ctx, urns)
	if err != nil {
		return nil, err
	}
	exists := make(map[string]bool, len(entities))
	for u, e := range entities {
		if !e.Removed() {
			exists[u] = true
		}
	}
	return exists, nil
}

// List returns the URNs of all entities of a type that are not soft-deleted. It
// reads the search index, which can be minutes behind.
func (c *Client) List(ctx context.Context, entityType string) ([]string, error) {
	r := request{path: entityPath + escape(entityType), action: "list " + entityType + " entities"}
	query := url.Values{"aspects": {urn.KeyAspect(entityType)}, "skipCache": {"true"}}
	var urns []string
	err := c.scroll(ctx, r, query, func(p page) {
		for _, e := range p.Entities {
			urns = append(urns, e.URN)
		}
	})
	return urns, err
}

// A Relationship is an edge in DataHub's graph. Source is the entity whose
// aspect holds it, which for DownstreamOf is the downstream one.
type Relationship struct {
	Type, Source, Destination string
}

// Incoming returns the edges of the given types, or of all types, that lead to
// an entity. It reads the graph index, which can be seconds behind, and cannot
// tell an unknown entity from one without edges.
func (c *Client) Incoming(ctx context.Context, entity string, types ...string) ([]Relationship, error) {
	return c.incoming(ctx, entity, url.Values{"relationshipType[]": types})
}

// AllIncoming is like [Client.Incoming], and keeps edges with a soft-deleted end.
func (c *Client) AllIncoming(ctx context.Context, entity string, types ...string) ([]Relationship, error) {
	return c.incoming(ctx, entity, url.Values{"relationshipType[]": types, "includeSoftDelete": {"true"}})
}

func (c *Client) incoming(ctx context.Context, entity string, query url.Values) ([]Relationship, error) {
	path, err := pathOf(entity)
	if err != nil {
		return nil, err
	}
	r := request{path: "/openapi/v3/relationship/" + path, action: "read relationships"}
	query.Set("direction", "INCOMING")
	var edges []Relationship
	err = c.scroll(ctx, r, query, func(p page) {
		for _, edge := range p.Results {
			edges = append(edges, Relationship{edge.Type, edge.Source.URN, edge.Destination.URN})
		}
	})
	return edges, err
}

type reference struct {
	URN string `json:"urn"`
}

type page struct {
	ScrollID string      `json:"scrollId"`
	Entities []reference `json:"entities"`
	Results  []struct {
		Type        string    `json:"relationshipType"`
		Source      reference `json:"source"`
		Destination reference `json:"destination"`
	} `json:"results"`
}

func (c *Client) scroll(ctx context.Context, r request, query url.Values, each func(page)) error {
	r.method, r.privilege = http.MethodGet, readPrivilege
	query.Set("count", itemsPerPage)
	path, seen := r.path, map[string]bool{}
	for {
		var p page
		r.path = path + "?" + query.Encode()
		if err := c.do(ctx, r, &p); err != nil {
			return err
		}
		each(p)
		if p.ScrollID == "" {
			return nil
		}
		if seen[p.ScrollID] {
			return &Error{Status: http.StatusOK, text: fmt.Sprintf("cannot %s: DataHub's pages go round in a circle", r.action)}
		}
		seen[p.ScrollID] = true
		query.Set("scrollId", p.ScrollID)
	}
}

// pathOf returns an entity's type and URN as two segments of a path.
func pathOf(entity string) (string, error) {
	parsed, err := urn.Parse(entity)
	return parsed.Type + "/" + escape(entity), err
}

func escape(segment string) string {
	return strings.ReplaceAll(url.QueryEscape(segment), "+", "%20")
}
