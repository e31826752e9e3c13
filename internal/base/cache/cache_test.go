package cache

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestCacheIsBoundedAndExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var loaded []int
		var failure error
		c := New(2, time.Minute, func(_ context.Context, keys []int) ([]int, error) {
			loaded = keys
			return keys, failure
		})
		read := func(wantLoaded string, keys ...int) {
			t.Helper()
			loaded = nil
			values, err := c.GetAll(t.Context(), keys)
			if fmt.Sprint(loaded) != wantLoaded || !errors.Is(err, failure) || err == nil && fmt.Sprint(values) != fmt.Sprint(keys) {
				t.Errorf("reading %v loaded %v and gave %v, %v; want it to load %s", keys, loaded, values, err, wantLoaded)
			}
		}
		read("[1 2 3]", 1, 2, 3)
		read("[1]", 3, 2, 1)
		time.Sleep(time.Minute - time.Nanosecond)
		read("[]", 1, 2)
		time.Sleep(time.Nanosecond)
		failure = errors.New("down")
		read("[1 2]", 1, 2)
		read("[]", 1)
		failure = nil
		time.Sleep(failureTTL)
		read("[1]", 1)
	})
}
