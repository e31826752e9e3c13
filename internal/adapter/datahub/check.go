package datahub

import (
	"context"
	"crypto/rand"
	"net/http"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// A Server describes the DataHub that a client talks to.
type Server struct {
	// Version is what the server calls itself, or empty. DataHub Cloud has
	// version numbers of its own.
	Version string
	Cloud   bool
	// Documents and Agents say whether the server has those entity types.
	// Receipts cannot be published without Documents.
	Documents, Agents bool
}

// Check tries the connection, the token and the privileges that publishing
// needs, and probes for features. It changes nothing. With an error it returns
// what it had learnt by then.
func (c *Client) Check(ctx context.Context) (Server, error) {
	var config struct {
		Versions map[string]struct {
			Version string `json:"version"`
		} `json:"versions"`
		DataHub struct {
			ServerEnv string `json:"serverEnv"`
		} `json:"datahub"`
	}
	r := request{method: http.MethodGet, path: "/config", action: "read DataHub's configuration", privilege: readPrivilege}
	if err := c.do(ctx, r, &config); err != nil {
		return Server{}, err
	}
	server := Server{Cloud: config.DataHub.ServerEnv != "" && config.DataHub.ServerEnv != "core"}
	if version := config.Versions["acryldata/datahub"].Version; version != "null" {
		server.Version = c.printable(version)
	}

	// The configuration needs no token, so only a real read proves ours.
	absent := urn.Dataset{Platform: "counterfoil", Name: rand.Text(), Environment: "PROD"}.String()
	invented, err := c.Get(ctx, []string{absent})
	if err != nil {
		return server, err
	}
	if len(invented) > 0 {
		return server, &Error{Status: http.StatusOK, text: "this DataHub reports entities that do not exist; upgrade it to 1.4 or later"}
	}
	if server.Agents, err = c.hasType(ctx, "aiAgent"); err != nil {
		return server, err
	}
	if server.Documents, err = c.hasType(ctx, "document"); err != nil || !server.Documents {
		return server, err
	}

	// A batch is authorized by its type, so an empty one tries the privilege.
	// What else the server makes of an empty batch does not matter.
	empty := writeRequest("document", nil)
	empty.noRetry = true
	err = c.do(ctx, empty, nil)
	if status := statusOf(err); status == http.StatusBadRequest || status == http.StatusInternalServerError {
		err = nil
	}
	return server, err
}

// hasType probes for an entity type, since version numbers differ by edition.
func (c *Client) hasType(ctx context.Context, entityType string) (bool, error) {
	err := c.do(ctx, request{
		method: http.MethodGet, path: entityPath + entityType + "/" + escape(urn.New(entityType, "counterfoil.probe")),
		action: "look for the entity type " + entityType, privilege: readPrivilege,
	}, nil)
	switch statusOf(err) {
	case http.StatusNotFound:
		return true, nil
	case http.StatusBadRequest:
		return false, nil
	}
	return err == nil, err
}
