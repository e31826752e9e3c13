package datahub

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// Write replaces aspects of entities of one type, all or none, and returns when
// DataHub has stored them. It creates an entity that does not exist. DataHub
// silently drops what it does not know, so read back what matters.
func (c *Client) Write(ctx context.Context, entities ...Entity) error {
	if len(entities) == 0 {
		return nil
	}
	entityType := urn.Type(entities[0].URN)
	for _, e := range entities {
		parsed, err := urn.Parse(e.URN)
		if err != nil {
			return err
		}
		if parsed.Type != entityType {
			return fmt.Errorf("one write takes entities of one type, not both %s and %s", entityType, parsed.Type)
		}
	}
	return c.do(ctx, writeRequest(entityType, entities), nil)
}

func writeRequest(entityType string, entities []Entity) request {
	body := make([]wireEntity, len(entities))
	for i, e := range entities {
		body[i] = e.wire()
	}
	return request{
		method: http.MethodPost, path: entityPath + entityType + "?async=false", body: body,
		action: "write " + entityType + " entities", privilege: writePrivilege,
	}
}

func (e Entity) wire() wireEntity {
	w := wireEntity{e.URN, make(map[string]wireAspect, len(e.Aspects))}
	for name, aspect := range e.Aspects {
		written := wireAspect{Value: aspect.Value}
		if aspect.Version != "" {
			written.Headers = map[string]string{"If-Version-Match": aspect.Version}
		}
		w.Aspects[name] = written
	}
	return w
}

// A Patch changes parts of an aspect and leaves the rest to its other writers.
type Patch struct {
	// Keys names, for each array in the paths below, the fields that identify
	// its elements. For tags that is {"tags": {"tag", "attribution␟source"}}.
	Keys map[string][]string
	// Add maps JSON Pointers to the JSON that is put there. An array's element
	// is addressed by its keys, as in /tags/urn:li:tag:stale/.
	Add map[string][]byte
	// Remove lists JSON Pointers. Removing what is absent succeeds.
	Remove []string
}

// Patch applies a patch, removals first, to one aspect of an existing entity.
// DataHub would create a missing entity, so Patch looks first and returns
// [ErrNotFound].
func (c *Client) Patch(ctx context.Context, entity, aspect string, patch Patch) error {
	path, err := pathOf(entity)
	if err != nil {
		return err
	}
	type operation struct {
		Op    string         `json:"op"`
		Path  string         `json:"path"`
		Value jsontext.Value `json:"value,omitzero"`
	}
	var operations []operation
	for _, pointer := range patch.Remove {
		operations = append(operations, operation{Op: "remove", Path: pointer})
	}
	for _, pointer := range sortedKeys(patch.Add) {
		operations = append(operations, operation{"add", pointer, patch.Add[pointer]})
	}
	if len(operations) == 0 || aspect == "" {
		return errors.New("a patch needs an aspect, and something to add or remove")
	}
	exists, err := c.Exists(ctx, entity)
	if err != nil {
		return err
	}
	if !exists[entity] {
		return fmt.Errorf("cannot patch %s: %w", entity, ErrNotFound)
	}
	return c.do(ctx, request{
		method: http.MethodPatch, path: entityPath + path + "/" + escape(aspect) + "?async=false",
		body:   map[string]any{"arrayPrimaryKeys": patch.Keys, "forceGenericPatch": true, "patch": operations},
		action: "patch " + aspect, privilege: patchPrivilege,
	}, nil)
}

// Delete removes entities for good, with all their aspects, and confirms that
// they are gone. Those that do not exist are skipped.
func (c *Client) Delete(ctx context.Context, urns ...string) error {
	present, err := c.Get(ctx, urns)
	if err != nil {
		return err
	}
	for _, entity := range sortedKeys(present) {
		path, err := pathOf(entity)
		if err != nil {
			return err
		}
		r := request{method: http.MethodDelete, path: entityPath + path, action: "delete " + entity, privilege: deletePrivilege}
		if err := c.do(ctx, r, nil); err != nil && statusOf(err) != http.StatusNotFound {
			return err
		}
	}
	left, err := c.Get(ctx, sortedKeys(present))
	if len(left) > 0 {
		return &Error{Status: http.StatusOK, text: fmt.Sprintf("DataHub accepted the deletion and still holds %s", sortedKeys(left)[0])}
	}
	return err
}
