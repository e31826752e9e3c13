package datahub

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// DataHub's privileges, as its policies name them.
const (
	GetEntity    = "GET_ENTITY_PRIVILEGE"
	CreateEntity = "CREATE_ENTITY"
	EditEntity   = "EDIT_ENTITY"
	DeleteEntity = "DELETE_ENTITY"
	GetEvents    = "GET_METADATA_CHANGE_LOG_EVENTS"
)

// A Need is a privilege that some work cannot do without.
type Need struct {
	// EntityType is empty if the privilege is needed on all, or on none.
	Privilege, EntityType string
	// Purpose completes "the token cannot ...".
	Purpose string
	// OfAgents is set if only a server with aiAgent has that work.
	OfAgents bool
}

// impossibleVersion is one that no aspect reaches.
const impossibleVersion = "999999999999"

// try asks for something that takes a privilege and that changes nothing. DataHub authorizes
// before it does anything else, so only a 403 says that the privilege is lacking.
func (c *Client) try(ctx context.Context, need Need) error {
	absent := urn.New(need.EntityType, "counterfoil.probe."+rand.Text())
	if need.EntityType == "mlModel" {
		absent = "urn:li:mlModel:(urn:li:dataPlatform:counterfoil," + rand.Text() + ",PROD)"
	}
	switch need.Privilege {
	case GetEvents:
		_, _, err := c.Poll(ctx, EventQuery{Topic: "MetadataChangeLog_Versioned_v1", Limit: 1})
		return err
	case DeleteEntity:
		return c.do(ctx, request{method: http.MethodDelete, path: entityPath + need.EntityType + "/" + escape(absent), action: "try to delete", noRetry: true}, nil)
	case CreateEntity:
		return c.tryWrite(ctx, absent)
	case EditEntity:
		// Whoever may create entities may write any that is absent, so this takes one that exists.
		var first page
		path := entityPath + need.EntityType + "?count=1&aspects=" + urn.KeyAspect(need.EntityType)
		if err := c.do(ctx, request{method: http.MethodGet, path: path, action: "list " + need.EntityType + " entities"}, &first); err != nil || len(first.Entities) == 0 {
			return err
		}
		return c.tryWrite(ctx, first.Entities[0].URN)
	}
	return nil // Check has read already.
}

// tryWrite writes what an entity holds anyway, on a condition that cannot be met.
func (c *Client) tryWrite(ctx context.Context, entity string) error {
	name, value := "status", []byte(`{"removed":false}`)
	if urn.Type(entity) == "incident" {
		name, value = "globalTags", []byte(`{"tags":[]}`)
	}
	current, err := c.Get(ctx, []string{entity}, name)
	if err != nil {
		return err
	}
	if held, ok := current[entity].Aspects[name]; ok {
		value = held.Value
	}
	r := writeRequest(urn.Type(entity), []Entity{{entity, map[string]Aspect{name: {Value: value, Version: impossibleVersion}}}})
	r.noRetry = true
	return c.do(ctx, r, nil)
}

// Policies returns a metadata file, such as DataHub ingests, that grants a user the needs and nothing else.
func Policies(user string, needs []Need) ([]byte, error) {
	if !strings.HasPrefix(user, "urn:") {
		user = urn.New("corpuser", user)
	}
	if urn.Type(user) != "corpuser" || !urn.Valid(user) {
		return nil, fmt.Errorf("%q is no user of DataHub; give a name, or a URN such as urn:li:corpuser:counterfoil", user)
	}
	types := map[string][]string{}
	for _, need := range needs {
		types[need.Privilege] = append(types[need.Privilege], need.EntityType)
	}
	type object = map[string]any
	var file []object
	for _, privilege := range sortedKeys(types) {
		policy := object{
			"displayName": "Counterfoil: " + privilege, "description": "Made by counterfoil publish --policy.",
			"type": "METADATA", "state": "ACTIVE", "editable": true, "privileges": []string{privilege},
			"actors": object{"users": []string{user}, "resourceOwners": false, "allUsers": false, "allGroups": false},
		}
		if on := slices.Compact(slices.Sorted(slices.Values(types[privilege]))); on[0] != "" {
			policy["resources"] = object{"allResources": false, "filter": object{"criteria": []object{{"field": "TYPE", "values": on, "condition": "EQUALS"}}}}
		}
		if privilege == GetEvents {
			policy["type"] = "PLATFORM"
		}
		file = append(file, object{
			"entityType": "dataHubPolicy", "entityUrn": urn.New("dataHubPolicy", "counterfoil."+strings.ToLower(privilege)),
			"changeType": "UPSERT", "aspectName": "dataHubPolicyInfo", "aspect": object{"json": policy},
		})
	}
	return json.Marshal(file, json.Deterministic(true), jsontext.WithIndent("  "))
}
