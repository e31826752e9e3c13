package catalog

import (
	"context"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// memory is the archive of one asset.
type memory struct {
	asset    string
	versions Versions
}

func (m *memory) Versions(_ context.Context, assets []string) (map[string]Versions, error) {
	if !slices.Contains(assets, m.asset) {
		return nil, nil
	}
	return map[string]Versions{m.asset: m.versions}, nil
}

func (m *memory) Children(context.Context, string) ([]string, error) { return []string{m.asset}, nil }
func (m *memory) Datasets(context.Context) ([]string, error)         { return []string{m.asset}, nil }

func TestARunIsJudgedByWhatMayHaveHeld(t *testing.T) {
	hour := func(n int) time.Time { return time.Date(2026, 1, 1, n, 0, 0, 0, time.UTC) }
	from := func(sql string, parents ...string) *Outline {
		return &Outline{Lineage: Lineage{Upstream: parents, Known: true}, SQL: sql}
	}
	a, b, unknown := from("", "a"), from("", "b"), &Outline{}
	for name, c := range map[string]struct {
		seen []Version
		// want has the parents at 1, 3 and 5 o'clock.
		want [3]string
	}{
		"repointed":           {[]Version{{a, hour(2), time.Time{}, false}, {b, hour(4), time.Time{}, false}}, [3]string{"a", "ab", "b"}},
		"at a known time":     {[]Version{{a, hour(2), time.Time{}, false}, {b, hour(4), hour(4), false}}, [3]string{"a", "a", "b"}},
		"becomes known":       {[]Version{{unknown, hour(2), time.Time{}, false}, {b, hour(4), hour(4), false}}, [3]string{"b", "b", "b"}},
		"an edge is found":    {[]Version{{a, hour(2), time.Time{}, false}, {from("", "a", "b"), hour(4), hour(4), false}}, [3]string{"ab", "ab", "ab"}},
		"a join is added":     {[]Version{{from("1", "a"), hour(2), time.Time{}, false}, {from("2", "a", "b"), hour(4), hour(4), false}}, [3]string{"a", "a", "ab"}},
		"a source knows less": {[]Version{{a, hour(2), time.Time{}, false}, {unknown, hour(4), hour(4), false}}, [3]string{"a", "a", "a"}},
		"two files":           {[]Version{{b, hour(4), time.Time{}, false}, {a, hour(4), time.Time{}, true}}, [3]string{"ab", "ab", "b"}},
		"two dated files":     {[]Version{{b, hour(4), hour(4), false}, {a, hour(4), time.Time{}, true}}, [3]string{"a", "a", "b"}},
	} {
		archive := &memory{asset: "mart"}
		for _, v := range c.seen {
			if v, news := archive.versions.News(v, false); news {
				archive.versions = archive.versions.With(v)
			}
		}
		var got [3]string
		for i := range got {
			then := NewHistory(archive, nil).At(hour(2*i + 1))
			for _, parent := range []string{"a", "b"} {
				if then.Descendants(t.Context(), parent, 1, 10).Hops["mart"] == 1 {
					got[i] += parent
				}
			}
			l, err := then.Lineage(t.Context(), "mart")
			require.NoError(t, err)
			require.True(t, l.Known, name)
		}
		require.Equal(t, c.want, got, name)
	}
}

func TestAResolverFollowsAReplacedSnapshot(t *testing.T) {
	c := Unread(os.ErrNotExist)
	resolver, err := NewResolver(c, Settings{})
	require.NoError(t, err)
	_, err = resolver.Resolve(t.Context(), Table{Name: "prices"})
	require.ErrorIs(t, err, os.ErrNotExist)
	for _, schema := range []string{"a", "b"} {
		table := Settings{}.Dataset("postgres", "shop", schema, "prices")
		c.Replace(NewSnapshot(map[string]*Asset{table: {URN: table, Type: "dataset"}}))
		found, err := resolver.Resolve(t.Context(), Table{Name: "prices"})
		require.NoError(t, err)
		require.Equal(t, table, found.URN)
	}
}
