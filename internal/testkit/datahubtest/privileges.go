package datahubtest

import (
	"net/http"
	"slices"
	"strings"
)

// Privileges that [Switches.Denied] can hold.
const (
	GetEntity    = "GET_ENTITY_PRIVILEGE"
	CreateEntity = "CREATE_ENTITY"
	EditEntity   = "EDIT_ENTITY"
	DeleteEntity = "DELETE_ENTITY"
	GetEvents    = "GET_METADATA_CHANGE_LOG_EVENTS"
)

// User is whom the token stands for.
const User = actor

// editorTypes are those of ours that the stock Editor role may edit and delete.
var editorTypes = words("dataset chart dashboard dataFlow dataJob container tag glossaryTerm glossaryNode domain dataProduct document")

func (s *Server) authorize(c *call, privilege string) (answer reply, refused bool) {
	switch {
	case privilege == "":
		return reply{}, false
	case s.switches.Token != "" && c.Header.Get("Authorization") != "Bearer "+s.switches.Token:
		return reply{http.StatusUnauthorized, "<html><body><h2>HTTP ERROR 401 Unauthorized to perform this action.</h2></body></html>"}, true
	case s.allows(c, privilege):
		return reply{}, false
	case privilege == GetEvents:
		return reply{status: http.StatusForbidden}, true
	}
	operation := map[string]string{GetEntity: "READ", EditEntity: "UPDATE", DeleteEntity: "DELETE"}[privilege]
	return failure(http.StatusForbidden, "%s is unauthorized to %s entities.", actor, operation), true
}

// allows judges a batch of writes by its entities: one that is new may also be written by
// whoever may only create.
func (s *Server) allows(c *call, privilege string) bool {
	entityType := c.PathValue("type")
	if strings.HasSuffix(c.URL.Path, "/graphql") {
		return !slices.Contains(s.switches.Denied, privilege)
	}
	if privilege != EditEntity || c.Method != http.MethodPost || entityType == "" || c.PathValue("urn") != "" {
		return s.grants(privilege, entityType)
	}
	entities := stringsAt(c.body, "urn")
	if entityType == "document" && len(entities) == 0 && !s.switches.AuthorizeDocumentsByType {
		return true
	}
	allNew := !slices.ContainsFunc(entities, func(entity string) bool { return s.entities[entity] != nil })
	return s.grants(EditEntity, entityType) || allNew && s.grants(CreateEntity, entityType)
}

func (s *Server) grants(privilege, entityType string) bool {
	switch denied := s.switches.Denied; {
	case slices.Contains(denied, privilege), privilege == CreateEntity && slices.Contains(denied, EditEntity) && !s.switches.MayCreate:
		return false
	case s.switches.Editor:
		return privilege == GetEntity || privilege != GetEvents && slices.Contains(editorTypes, entityType)
	case !s.switches.Policies:
		return true
	}
	for entity := range s.entities {
		policy := s.valueOf(entity, "dataHubPolicyInfo")
		types := stringsAt(policy, "resources.filter.criteria.values")
		if policy["state"] == "ACTIVE" && slices.Contains(stringsAt(policy, "actors.users"), actor) && (policy["type"] == "PLATFORM") == (privilege == GetEvents) &&
			slices.Contains(stringsAt(policy, "privileges"), privilege) && (types == nil || slices.Contains(types, entityType)) {
			return true
		}
	}
	return false
}
