// Package urn reads and builds DataHub's entity names and field paths.
//
// URNs are case-sensitive and their escaping cannot be undone without doubt,
// so they are passed around and compared as encoded strings.
package urn

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	prefix = "urn:li:"
	// maxEncodedBytes is DataHub's limit, measured after URL encoding.
	maxEncodedBytes = 512
	maxNesting      = 8
)

// keyParts gives the size of the key of entity types that have more than an id.
var keyParts = map[string]int{
	"dataset": 3, "mlModel": 3, "mlModelGroup": 3, "mlModelDeployment": 3, "dataFlow": 3, "dataProcess": 3, "metric": 3, "semanticModel": 3,
	"schemaField": 2, "dataJob": 2, "chart": 2, "dashboard": 2, "notebook": 2,
	"mlFeature": 2, "mlFeatureTable": 2, "mlPrimaryKey": 2, "dataPlatformInstance": 2,
}

var environments = strings.Fields("DEV TEST QA UAT EI PRE STG NON_PROD PROD CORP RVW PRD TST SIT SBX SANDBOX CERT")

// Environments lists the values that the last part of a dataset's URN can have.
func Environments() []string { return slices.Clone(environments) }

// A URN is an entity's type and the parts of its key, still encoded.
type URN struct {
	Type  string
	Parts []string
}

// Parse splits a URN, and refuses one that DataHub would refuse. Errors do not
// quote s, which may come from a trace.
func Parse(s string) (URN, error) { return parse(s, 0) }

func parse(s string, depth int) (URN, error) {
	u := URN{Type: Type(s)}
	if u.Type == "" {
		return URN{}, errors.New("a URN starts with urn:li:<type>: and this one does not")
	}
	key := s[len(prefix)+len(u.Type)+1:]
	switch {
	case depth > maxNesting:
		return URN{}, errors.New("the URN is nested too deeply")
	case !utf8.ValidString(key), strings.ContainsFunc(key, forbidden), strings.TrimSpace(s) != s:
		return URN{}, errors.New("the URN has a control character or ends in a space")
	case u.Type != "schemaField" && encodedLength(s) > maxEncodedBytes:
		return URN{}, fmt.Errorf("the URN is longer than %d bytes once encoded", maxEncodedBytes)
	}
	var err error
	if u.Parts, err = splitKey(key); err != nil {
		return URN{}, err
	}
	if want, known := keyParts[u.Type]; known && len(u.Parts) != want {
		return URN{}, fmt.Errorf("the URN of a %s has %d parts in parentheses, and this one has %d", u.Type, want, len(u.Parts))
	}
	if err := u.checkParts(depth); err != nil {
		return URN{}, err
	}
	return u, nil
}

func (u URN) checkParts(depth int) error {
	switch u.Type {
	case "dataset", "mlModel", "mlModelGroup", "mlModelDeployment":
		if Type(u.Parts[0]) != "dataPlatform" {
			return fmt.Errorf("the URN of a %s starts with a urn:li:dataPlatform: part", u.Type)
		}
		if !slices.Contains(environments, u.Parts[2]) {
			return fmt.Errorf("the URN of a %s ends in an environment such as PROD", u.Type)
		}
		fallthrough
	case "schemaField", "dataJob":
		_, err := parse(u.Parts[0], depth+1)
		return err
	}
	return nil
}

func forbidden(r rune) bool { return unicode.IsControl(r) || r == '␟' }

// encodedLength is the length of s after Java's URLEncoder.
func encodedLength(s string) int {
	n := len(s)
	for _, c := range []byte(s) {
		if !isAlphanumeric(c) && !strings.ContainsRune("-_.* ", rune(c)) {
			n += 2
		}
	}
	return n
}

func isAlphanumeric(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

// splitKey cuts a tuple at its own commas, not at those of the URNs inside it.
func splitKey(key string) ([]string, error) {
	parts := []string{key}
	if inner, tuple := strings.CutPrefix(key, "("); tuple {
		inner, closed := strings.CutSuffix(inner, ")")
		parts = parts[:0]
		depth, start := 0, 0
		for i := 0; i < len(inner) && depth >= 0; i++ {
			switch c := inner[i]; {
			case c == '(':
				depth++
			case c == ')':
				depth--
			case c == ',' && depth == 0:
				parts = append(parts, inner[start:i])
				start = i + 1
			}
		}
		if !closed || depth != 0 {
			return nil, errors.New("the URN's parentheses do not match")
		}
		parts = append(parts, inner[start:])
	}
	if slices.Contains(parts, "") {
		return nil, errors.New("the URN has an empty part")
	}
	return parts, nil
}

// Valid reports whether [Parse] accepts s.
func Valid(s string) bool {
	_, err := Parse(s)
	return err == nil
}

// Type returns the entity type that s names, or "" if s does not start like a
// URN. It does not check the key.
func Type(s string) string {
	rest, isURN := strings.CutPrefix(s, prefix)
	entityType, _, hasKey := strings.Cut(rest, ":")
	if !isURN || !hasKey {
		return ""
	}
	for _, c := range []byte(entityType) {
		if !isAlphanumeric(c) {
			return ""
		}
	}
	return entityType
}

// These are the types of entity that an incident can be about, from DataHub 1.7 on for the second list.
var (
	incidentTypes       = strings.Fields("dataset chart dashboard dataFlow dataJob")
	recentIncidentTypes = strings.Fields("mlModel mlFeature mlFeatureTable service aiAgent")
)

// TakesIncidents reports whether DataHub can raise an incident on an entity.
func TakesIncidents(entity string) bool {
	return slices.Contains(incidentTypes, Type(entity)) || IsOfAI(entity)
}

// IsOfAI reports whether an entity is one of those that take incidents only since DataHub has agents.
func IsOfAI(entity string) bool { return slices.Contains(recentIncidentTypes, Type(entity)) }

// KeyAspect names the aspect that every existing entity of a type has.
func KeyAspect(entityType string) string {
	if entityType == "corpuser" {
		return "corpUserKey"
	}
	return entityType + "Key"
}

var (
	encoder = strings.NewReplacer("(", "%28", ")", "%29", ",", "%2C", "␟", "%E2%90%9F")
	decoder = strings.NewReplacer("%28", "(", "%29", ")", "%2C", ",")
)

// Encode escapes a name for use as one part of a URN.
func Encode(name string) string { return encoder.Replace(name) }

// Display undoes [Encode] for people to read. A name that itself contains %28,
// %29 or %2C comes out changed, so never compare the result.
func Display(part string) string { return decoder.Replace(part) }

// New returns the URN of an entity whose key is a single id.
func New(entityType, id string) string { return prefix + entityType + ":" + Encode(id) }

// ReceiptDocument is what the URN of a receipt's Document has before the digits of its id.
const ReceiptDocument = prefix + "document:counterfoil.receipt."

// A Dataset is the key of a dataset. Name is encoded, and starts with the
// platform instance if there is one.
type Dataset struct {
	Platform, Name, Environment string
}

// ParseDataset returns the key of the dataset that s names, if it names one.
func ParseDataset(s string) (Dataset, bool) {
	u, err := Parse(s)
	if err != nil || u.Type != "dataset" {
		return Dataset{}, false
	}
	return Dataset{strings.TrimPrefix(u.Parts[0], prefix+"dataPlatform:"), u.Parts[1], u.Parts[2]}, true
}

// String returns the dataset's URN.
func (d Dataset) String() string {
	return prefix + "dataset:(" + prefix + "dataPlatform:" + d.Platform + "," + d.Name + "," + d.Environment + ")"
}

// Job returns the URN of a job in a flow.
func Job(orchestrator, flow, environment, name string) string {
	return prefix + "dataJob:(" + prefix + "dataFlow:(" + orchestrator + "," + Encode(flow) + "," + environment + ")," + Encode(name) + ")"
}

// Dashboard returns the URN of a dashboard.
func Dashboard(tool, id string) string { return prefix + "dashboard:(" + tool + "," + Encode(id) + ")" }
