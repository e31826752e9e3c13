package datahubtest

import (
	"fmt"
	"net/http"
)

// addRestliRoutes adds what DataHub's own clients use.
func (s *Server) addRestliRoutes() {
	s.handle("GET /config", "", s.config)
	s.handle("GET /health", "", func(*call) reply { return ok(nil) })
	s.handle("POST /api/graphql", GetEntity, s.graphQL)
	s.handle("POST /aspects", EditEntity, s.ingestProposals)
	s.handle("GET /aspects/{urn}", GetEntity, s.restliAspect)
	s.handle("GET /entitiesV2/{urn}", GetEntity, s.restliEntity)
}

func (s *Server) config(*call) reply {
	version := "v1.7.0"
	switch {
	case s.switches.NoDocuments:
		version = "v1.3.0"
	case s.switches.BrokenPatchPaths:
		version = "v1.5.0.4"
	case s.switches.NoAgents:
		version = "v1.6.0"
	}
	config := object{
		"noCode": "true", "patchCapable": true, "statefulIngestionCapable": true, "datasetUrnNameCasing": false,
		"versions": object{"acryldata/datahub": object{"version": version}},
		"datahub":  object{"serverType": "quickstart", "serverEnv": "core"},
	}
	if s.switches.PgQueue {
		config["pgQueue"] = object{}
	}
	return ok(config)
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
		found, err := proposalsIn(row)
		if err != nil {
			return restliFailure(http.StatusUnprocessableEntity, err)
		}
		batch = append(batch, found...)
	}
	for _, p := range batch {
		if !s.hasType(typeOf(p.entity)) || !s.hasAspect(p.entity, p.aspect) {
			return restliFailure(http.StatusUnprocessableEntity, fmt.Sprintf("unknown aspect %s for entity %s", p.aspect, typeOf(p.entity)))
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
	if keyOf(entity) == nil {
		return restliFailure(http.StatusBadRequest, "Invalid urn")
	}
	aspects := object{keyAspect(entity): object{"name": keyAspect(entity), "value": keyValue(entity)}}
	for name, stored := range s.entities[entity] {
		aspects[name] = object{"name": name, "value": stored.value}
	}
	return ok(object{"urn": entity, "entityName": typeOf(entity), "aspects": aspects})
}
