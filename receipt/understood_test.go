package receipt

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/dbom"
)

func TestTheVerifierPageKnowsTheSameMembers(t *testing.T) {
	page, err := os.ReadFile("../integrations/verifier/verifier.html")
	if err != nil {
		t.Fatal(err)
	}
	tables := string(regexp.MustCompile(`(?s)const MEMBERS_OF_KIND.*?const MEMBERS_OF_TYPE.*?\}\)\);`).Find(page))
	names := []string{dbom.TypePrompt, dbom.TypeLink, dbom.TypePause, dbom.TypeSubject}
	for kind, members := range kindMembers {
		if kind != dbom.KindRun {
			names = append(names, members...)
		}
	}
	for itemType, members := range typeMembers {
		names = slices.Concat(names, members, []string{itemType})
	}
	wordStart := regexp.MustCompile(`([a-z])([A-Z])`)
	for _, field := range reflect.VisibleFields(reflect.TypeFor[dbom.Item]()) {
		name := strings.ToLower(wordStart.ReplaceAllString(field.Name, "${1}_$2"))
		if isItemMember([]byte(`"` + name + `"`)) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if !strings.Contains(tables, "'"+name+"'") && !strings.Contains(tables, " "+name+": [") {
			t.Errorf("the page does not know %s", name)
		}
	}
}
