package datahub

import (
	"context"
	"fmt"
	"net/http"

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
