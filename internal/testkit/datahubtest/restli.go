package datahubtest

import (
	"fmt"
	"net/http"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// addRestliRoutes adds what DataHub's own clients use.
func (s *Server) addRestliRoutes() {
	s.handle("GET /config", "", s.config)
	s.handle("GET /health", "", func(*call) reply { return ok(nil) })
	s.handle("POST /aspects", EditEntity, s.ingestProposals)
	s.handle("GET /aspects/{urn}", GetEntity, s.restliAspect)
	s.handle("GET /entitiesV2/{urn}", GetEntity, s.restliEntity)
}

func (s *Server) config(*call) reply {
	version := "v1.6.0"
	if s.switches.Agents {
		version = "v1.7.0"
	} else if s.switches.NoDocuments {
		version = "v1.3.0"
	}
	return ok(object{
		"noCode": "true", "patchCapable": true, "statefulIngestionCapable": true, "datasetUrnNameCasing": false,
		"versions": object{"acryldata/datahub": object{"version": version}},
		"datahub":  object{"serverType": "quickstart", "serverEnv": "core"},
	})
}

func restliFailure(status int, message any) reply {
	return reply{status, object{
		"exceptionClass": "com.linkedin.restli.server.RestLiServiceException", "message": fmt.Sprint(message), "status": status,
	}}
}

func (s *Server) ingestProposals(c *call) reply {
	body, _ := c.body.(object)
	rows, _ := body["proposals"].([]any)
	switch action := c.URL.Query().Get("action"); action {
	case "ingestProposal":
		rows = []any{body["proposal"]}
	case "ingestProposalBatch":
	default:
		return restliFailure(http.StatusBadRequest, "unknown action "+action)
	}
	var batch []proposal
	for _, row := range rows {
		members, _ := row.(object)
		headers, _ := members["headers"].(object)
		err := aspect.ReadRow(row, func(p aspect.Proposal) error {
			if !s.hasType(urn.Type(p.URN)) || !s.hasAspect(p.URN, p.Name) {
				return fmt.Errorf("unknown aspect %s for entity %s", p.Name, urn.Type(p.URN))
			}
			batch = append(batch, proposal{p, headers})
			return nil
		})
		if err != nil {
			return restliFailure(http.StatusUnprocessableEntity, err)
		}
	}
	if body["async"] == "true" {
		s.queued = append(s.queued, batch)
	} else if answer := s.commit(batch); answer.status == http.StatusInternalServerError {
		return restliFailure(answer.status, answer.body)
	} else if answer.status != http.StatusOK {
		return restliFailure(http.StatusUnprocessableEntity, answer.body)
	}
	return ok(object{"value": "success"})
}

func (s *Server) restliAspect(c *call) reply {
	name := c.URL.Query().Get("aspect")
	stored := s.entities[c.PathValue("urn")][name].at(c.URL.Query().Get("version"))
	if stored == nil {
		return restliFailure(http.StatusNotFound, "Did not find "+name)
	}
	return ok(object{"version": 0, "aspect": object{className(name): stored.value}})
}

// restliEntity answers for any URN, with a key made up from it.
func (s *Server) restliEntity(c *call) reply {
	entity := c.PathValue("urn")
	if !urn.Valid(entity) {
		return restliFailure(http.StatusBadRequest, "Invalid urn")
	}
	aspects := object{keyAspect(entity): object{"name": keyAspect(entity), "value": keyValue(entity)}}
	for name, stored := range s.entities[entity] {
		aspects[name] = object{"name": name, "value": stored.value}
	}
	return ok(object{"urn": entity, "entityName": urn.Type(entity), "aspects": aspects})
}
