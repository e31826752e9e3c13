package catalog

import (
	"context"
	"testing"
	"time"
)

type emptySource struct{ Source }

func (emptySource) Entities(_ context.Context, urns []string) ([]*Asset, error) {
	return make([]*Asset, len(urns)), nil
}
func (emptySource) Datasets(context.Context) ([]string, error) { return nil, nil }
func (emptySource) Forget(string)                              {}

func TestOutdatedResolutionsAreNotKept(t *testing.T) {
	c := New(emptySource{}, time.Hour)
	r, err := NewResolver(c, Settings{})
	for i := 0; i < 5 && err == nil; i++ {
		c.Forget("urn:li:tag:changed")
		_, err = r.Resolve(t.Context(), Table{Name: "orders"})
	}
	if err != nil || r.answers.Len() != 1 {
		t.Errorf("%d answers are kept for one table: %v", r.answers.Len(), err)
	}
}
