package spill

import (
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

func TestGroupsByKeyInAndOutOfMemory(t *testing.T) {
	for _, limit := range []int{1, 500, 1 << 20} {
		dir := t.TempDir()
		t.Setenv("TMPDIR", dir)
		sorter, random := New(limit), rand.New(rand.NewPCG(1, 2))
		want := map[Key][]byte{}
		for range 1000 {
			key, record := Key{byte(random.IntN(8)), 15: byte(random.IntN(8))}, bytes.Repeat([]byte{byte(random.Int())}, 1+random.IntN(9))
			want[key] = append(want[key], record...)
			if err := sorter.Add(key, record); err != nil {
				t.Fatal(err)
			}
		}
		if spilled := sorter.file != nil; spilled != (limit < 1000) {
			t.Errorf("limit %d: spilled is %v", limit, spilled)
		}
		var last []byte
		err := sorter.Each(func(key Key, got []byte) error {
			slices.Sort(got)
			slices.Sort(want[key])
			if !bytes.Equal(got, want[key]) || bytes.Compare(key[:], last) <= 0 {
				t.Errorf("limit %d: key %x is out of order or has other records", limit, key)
			}
			last = key[:]
			delete(want, key)
			return nil
		})
		sorter.Close()
		if left, _ := os.ReadDir(dir); err != nil || len(want) > 0 || len(left) > 0 {
			t.Errorf("limit %d: error %v, %d keys lost, %d files left", limit, err, len(want), len(left))
		}
	}
}
