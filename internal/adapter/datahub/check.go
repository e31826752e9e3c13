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
	// Lacking are the needs that the token does not meet.
	Lacking []Need
}

type serverConfig struct {
	Versions map[string]struct {
		Version string `json:"version"`
	} `json:"versions"`
	DataHub struct {
		ServerEnv string `json:"serverEnv"`
	} `json:"datahub"`
	PgQueue any `json:"pgQueue"`
}

func (c *Client) readConfig(ctx context.Context) (config serverConfig, err error) {
	err = c.do(ctx, request{method: http.MethodGet, path: "/config", action: "read DataHub's configuration", privilege: readPrivilege}, &config)
	return config, err
}

// Check tries the connection and the token, probes for features, and tries those of
// needs that the server has the features for. It changes nothing. With an error it
// returns what it had learnt by then.
func (c *Client) Check(ctx context.Context, needs ...Need) (Server, error) {
	config, err := c.readConfig(ctx)
	if err != nil {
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
	if server.Agents, err = c.HasAgents(ctx); err != nil {
		return server, err
	}
	if server.Documents, err = c.hasType(ctx, "document"); err != nil {
		return server, err
	}
	for _, need := range needs {
		if need.OfAgents && !server.Agents || need.EntityType == "document" && !server.Documents {
			continue
		}
		switch err := c.try(ctx, need); {
		case statusOf(err) == http.StatusForbidden:
			server.Lacking = append(server.Lacking, need)
		case IsOutage(err) && Unavailable(err):
			return server, err
		}
	}
	return server, nil
}

// HasAgents reports whether the server has aiAgent, and with it incidents on agents and ML entities.
func (c *Client) HasAgents(ctx context.Context) (bool, error) { return c.hasType(ctx, "aiAgent") }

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
