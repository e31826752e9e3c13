package datahubtest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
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
	"tag": words(`tagProperties ownership deprecation status testResults`),

	"application": nil, "assertion": nil, "chart": nil, "container": nil, "corpGroup": nil, "corpuser": nil,
	"dashboard": nil, "dataFlow": nil, "dataJob": nil, "dataPlatform": nil, "dataPlatformInstance": nil,
	"dataProcessInstance": nil, "dataProduct": nil, "dataset": nil, "domain": nil, "glossaryNode": nil,
	"glossaryTerm": nil, "mlFeature": nil, "mlFeatureTable": nil, "mlModel": nil, "mlModelDeployment": nil,
	"mlModelGroup": nil, "mlPrimaryKey": nil, "notebook": nil, "post": nil, "query": nil, "schemaField": nil,
	"structuredProperty": nil,
}

func (s *Server) hasType(entityType string) bool {
	for name := range entityTypes {
		if strings.EqualFold(name, entityType) {
			return (name != "aiAgent" || s.switches.Agents) && (name != "document" || !s.switches.NoDocuments)
		}
	}
	return false
}

func (s *Server) hasAspect(entity, name string) bool {
	aspects := entityTypes[urn.Type(entity)]
	return name != s.switches.UnknownAspect && (aspects == nil || name == keyAspect(entity) || slices.Contains(aspects, name))
}

func keyAspect(entity string) string { return urn.KeyAspect(urn.Type(entity)) }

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
	"incidentInfo": {
		"type!":     enum(words("FRESHNESS VOLUME FIELD SQL DATA_SCHEMA OPERATIONAL CUSTOM")),
		"entities!": link(words("dataset chart dashboard dataFlow dataJob schemaField")),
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
		if !urn.Valid(text) || !slices.Contains(shape, urn.Type(text)) {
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

// keyValue makes up an entity's key aspect from its URN.
func keyValue(entity string) object {
	parsed, _ := urn.Parse(entity)
	names, known := map[string][]string{
		"dataset": {"platform", "name", "origin"}, "schemaField": {"parent", "fieldPath"},
		"tag": {"name"}, "glossaryTerm": {"name"}, "corpGroup": {"name"}, "corpuser": {"username"},
	}[parsed.Type]
	if !known {
		names = []string{"id"}
	}
	key := object{}
	for i, part := range parsed.Parts[:min(len(names), len(parsed.Parts))] {
		key[names[i]] = part
	}
	return key
}
