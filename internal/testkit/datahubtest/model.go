package datahubtest

import (
	"fmt"
	"slices"
	"strings"
)

var words = strings.Fields

// entityTypes lists the aspects of the types that Counterfoil writes to. The
// other types take any aspect.
var entityTypes = map[string][]string{
	"document": words(`documentInfo documentSettings status ownership domains structuredProperties subTypes
		dataPlatformInstance browsePathsV2 globalTags glossaryTerms semanticContent institutionalMemory documentation`),
	"incident": words(`incidentInfo incidentExternalLinks incidentNotes globalTags`),
	"aiAgent": words(`aiAgentInfo aiAgentDependencies upstreamLineage status ownership globalTags glossaryTerms
		domains structuredProperties incidentsSummary versionProperties dataPlatformInstance institutionalMemory`),
	"api":                words(`apiProperties apiSignature subTypes ownership status globalTags glossaryTerms domains structuredProperties`),
	"service":            words(`serviceProperties incidentsSummary subTypes ownership status globalTags`),
	"mlModelDeployment":  words(`mlModelDeploymentProperties ownership status deprecation globalTags dataPlatformInstance container`),
	"structuredProperty": words(`propertyDefinition structuredPropertySettings institutionalMemory status`),
	"tag":                words(`tagProperties ownership deprecation status testResults`),

	"agentSkill": nil, "application": nil, "assertion": nil, "chart": nil, "container": nil, "corpGroup": nil, "corpuser": nil,
	"dashboard": nil, "dataFlow": nil, "dataHubPolicy": nil, "dataJob": nil, "dataPlatform": nil, "dataPlatformInstance": nil,
	"dataProcess": nil, "dataProcessInstance": nil, "dataProduct": nil, "dataset": nil, "domain": nil, "glossaryNode": nil,
	"glossaryTerm": nil, "metric": nil, "mlFeature": nil, "mlFeatureTable": nil, "mlModel": nil,
	"mlModelGroup": nil, "mlPrimaryKey": nil, "notebook": nil, "post": nil, "query": nil, "repository": nil, "schemaField": nil,
	"semanticModel": nil,
}

// These came with 1.7: the entity types, and the types on which an incident can be raised.
var (
	recentTypes    = words("aiAgent agentSkill api service repository metric semanticModel")
	recentSubjects = words("mlModel mlFeature mlFeatureTable service aiAgent")
)

func (w Switches) before17() bool { return w.NoAgents || w.NoDocuments || w.BrokenPatchPaths }

func (s *Server) hasType(entityType string) bool {
	for name := range entityTypes {
		if strings.EqualFold(name, entityType) {
			return (!s.switches.before17() || !slices.Contains(recentTypes, name)) && (name != "document" || !s.switches.NoDocuments)
		}
	}
	return false
}

func (s *Server) hasAspect(entity, name string) bool {
	aspects := entityTypes[typeOf(entity)]
	return name != s.switches.UnknownAspect && (aspects == nil || name == keyAspect(entity) || slices.Contains(aspects, name))
}

func keyAspect(entity string) string {
	return strings.Replace(typeOf(entity), "corpuser", "corpUser", 1) + "Key"
}

// checkReferences is the validation that goes by the server's version and by what it holds.
func (s *Server) checkReferences(entity, name string, value object) error {
	for _, subject := range stringsAt(value, "entities") {
		if name == "incidentInfo" && s.switches.before17() && slices.Contains(recentSubjects, typeOf(subject)) {
			return fmt.Errorf("/entities :: %q is not a valid destination", subject)
		}
	}
	if name != "structuredProperties" {
		return nil
	}
	for _, property := range stringsAt(value, "properties.propertyUrn") {
		if !slices.Contains(stringsAt(s.valueOf(property, "propertyDefinition"), "entityTypes"), "urn:li:entityType:datahub."+typeOf(entity)) {
			return fmt.Errorf("%s has no definition for this type of entity", property)
		}
	}
	return nil
}

// A record lists the fields of an aspect or of an object inside it. A name that
// ends in ! is required. Its value is a nested record, an enum, a link, or nil
// for anything.
type (
	record map[string]any
	enum   []string
	link   []string
)

var auditStamp = record{"time!": nil, "actor!": link{"corpuser", "corpGroup"}, "impersonator": nil, "message": nil}

// records describes the aspects that Counterfoil writes. Others are stored as
// they come.
var records = map[string]record{
	"documentInfo": {
		"status!": record{"state!": enum{"PUBLISHED", "UNPUBLISHED"}}, "contents!": record{"text!": nil},
		"created!": auditStamp, "lastModified!": auditStamp, "title": nil, "customProperties": nil,
		"source":           record{"sourceType!": enum{"NATIVE", "EXTERNAL"}, "externalUrl": nil, "externalId": nil},
		"relatedDocuments": record{"document!": link{"document"}}, "parentDocument": record{"document!": link{"document"}},
		"relatedAssets": record{"asset!": link(words(`container dataset dataJob dataFlow dashboard chart application mlModel
			mlModelGroup mlPrimaryKey mlFeature mlFeatureTable dataProduct domain glossaryTerm glossaryNode tag structuredProperty`))},
	},
	"documentSettings": {"showInGlobalContext": nil, "lastModified": auditStamp},
	"subTypes":         {"typeNames!": nil},
	"status":           {"removed": nil, "lifecycleStage": nil, "lifecycleLastUpdated": nil},
	"tagProperties":    {"name!": nil, "description": nil, "colorHex": nil},
	"globalTags":       {"tags!": record{"tag!": link{"tag"}, "context": nil, "attribution": nil}},
	"upstreamLineage": {"fineGrainedLineages": nil, "upstreams!": record{
		"dataset!": link{"dataset"}, "type!": enum{"COPY", "TRANSFORMED", "VIEW"},
		"auditStamp": nil, "created": nil, "properties": nil, "query": nil,
	}},
	"aiAgentInfo": {
		"name!": nil, "created!": auditStamp, "lastModified!": auditStamp, "tagline": nil, "description": nil,
		"instructions": nil, "source": record{"type!": enum{"SYSTEM", "NATIVE", "EXTERNAL"}, "clonedFrom": nil},
	},
	"aiAgentDependencies": {"skills": link{"agentSkill"}, "tools": link{"api"}, "models": link{"mlModel"}},
	"incidentInfo": {
		"type!":     enum(words("FRESHNESS VOLUME FIELD SQL DATA_SCHEMA OPERATIONAL CUSTOM")),
		"entities!": link(append(words("dataset chart dashboard dataFlow dataJob schemaField"), recentSubjects...)),
		"status!":   record{"state!": enum{"ACTIVE", "RESOLVED"}, "lastUpdated!": auditStamp, "stage": nil, "message": nil},
		"created!":  auditStamp, "customType": nil, "title": nil, "description": nil, "priority": nil,
		"assignees": nil, "source": nil, "startedAt": nil,
	},
}

// conform checks value against its shape, and silently removes unknown fields.
func conform(value, shape any, path string) error {
	if list, isList := value.([]any); isList {
		for _, element := range list {
			if err := conform(element, shape, path); err != nil {
				return err
			}
		}
		return nil
	}
	text, _ := value.(string)
	switch shape := shape.(type) {
	case enum:
		if !slices.Contains(shape, text) {
			return fmt.Errorf("%s :: %q is not an enum symbol", path, text)
		}
	case link:
		if keyOf(text) == nil || !slices.Contains(shape, typeOf(text)) {
			return fmt.Errorf("%s :: %q is not a valid destination", path, text)
		}
	case record:
		return shape.conform(value, path)
	}
	return nil
}

func (r record) conform(value any, path string) error {
	fields, isObject := value.(object)
	if !isObject {
		return fmt.Errorf("%s :: record type is not backed by a DataMap", path)
	}
	for name := range r {
		if name, required := strings.CutSuffix(name, "!"); required && fields[name] == nil {
			return fmt.Errorf("%s/%s :: field is required but not found and has no default value", path, name)
		}
	}
	for name, field := range fields {
		shape, known := r[name]
		if !known {
			shape, known = r[name+"!"]
		}
		if !known {
			delete(fields, name)
		} else if field == nil {
			return fmt.Errorf("%s/%s :: null is not allowed", path, name)
		} else if err := conform(field, shape, path+"/"+name); err != nil {
			return err
		}
	}
	return nil
}

// namespaces places aspects in Rest.li's class names. The rest are in common.
var namespaces = map[string]string{
	"documentInfo": "knowledge", "documentSettings": "knowledge", "incidentInfo": "incident", "tagProperties": "tag",
	"schemaMetadata": "schema", "editableSchemaMetadata": "schema", "domains": "domain", "structuredProperties": "structured",
	"datasetProperties": "dataset", "editableDatasetProperties": "dataset", "upstreamLineage": "dataset",
	"dataJobInputOutput": "datajob", "glossaryTermInfo": "glossary", "aiAgentInfo": "agent",
}

func className(aspect string) string {
	namespace, known := namespaces[aspect]
	if strings.HasSuffix(aspect, "Key") {
		namespace = "metadata.key"
	} else if !known {
		namespace = "common"
	}
	initials := min(len(aspect), 1)
	if strings.HasPrefix(aspect, "ai") || strings.HasPrefix(aspect, "ml") {
		initials = 2
	}
	return "com.linkedin." + namespace + "." + strings.ToUpper(aspect[:initials]) + aspect[initials:]
}

// keyFields names the parts of a key, where that is not one id.
var keyFields = map[string][]string{
	"dataset": words("platform name origin"), "mlModel": words("platform name origin"), "schemaField": words("parent fieldPath"),
	"dataJob": words("flow jobId"), "tag": {"name"}, "glossaryTerm": {"name"}, "corpGroup": {"name"}, "corpuser": {"username"},
}

// keyValue makes up an entity's key aspect from its URN.
func keyValue(entity string) object {
	names, known := keyFields[typeOf(entity)]
	if !known {
		names = []string{"id"}
	}
	key, parts := object{}, keyOf(entity)
	for i, part := range parts[:min(len(names), len(parts))] {
		key[names[i]] = part
	}
	return key
}
