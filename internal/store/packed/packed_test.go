package packed

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/receipt"
)

func releasedReceipts(t testing.TB) [][]byte {
	bundle, err := os.ReadFile("../../../testdata/released/v1/bundle.jsonl")
	require.NoError(t, err)
	return bytes.Split(bytes.TrimSpace(bundle), []byte("\n"))[1:]
}

// body puts the header of some JSON before codes.
func body(json, codes string) []byte {
	header := binary.AppendUvarint([]byte{marker}, uint64(len(json)))
	return append(binary.LittleEndian.AppendUint32(header, checksum([]byte(json))), codes...)
}

// Ledgers hold packed bodies, so a failure here is mended in the code and never in the test.
func TestTheStoredFormIsFrozen(t *testing.T) {
	require.LessOrEqual(t, codePhrase+len(phrases), 256)
	require.LessOrEqual(t, len(words), 512)
	entries := strings.Join(phrases[:], "\n") + "\n\n" + strings.Join(words[:], "\n")
	require.Equal(t, "4bbb7a96712cab7960d032c892cb5f9b3e59e2a31462d4560d1f683e14fc49cb", fmt.Sprintf("%x", sha256.Sum256([]byte(entries))))

	json, err := Unpack([]byte("\xc1\x09\x83\x92\x06\xe3\x08123456789"))
	require.NoError(t, err)
	require.Equal(t, "123456789", string(json))

	long := strings.Repeat("x", 33)
	var want, codes string
	for _, each := range [][2]string{
		{"\x7a", `{"header":{"agent":"`},
		{"\x03shop", "shop"},
		{"\x20\x21" + long, long},
		{"\x21\x02\xab\x01", "ab01"},
		{"\x22" + strings.Repeat("\x08", 8), strings.Repeat("08", 8)},
		{"\x23" + strings.Repeat("\x16", 16), strings.Repeat("16", 16)},
		{"\x24" + strings.Repeat("\x32", 32), strings.Repeat("32", 32)},
		{"\x25" + strings.Repeat("\x64", 64), strings.Repeat("64", 64)},
		{"\x26\xd0\x0f", "1970-01-01T00:00:01Z"},
		{"\x27\x04", "1970-01-01T00:00:01.000002Z"},
		{"\x28\x01", "1970-01-01T00:00:01.000001999Z"},
		{"\x29\x01", "accepted"},
		{"\x30", "accepted"},
		{"\x38", "ab01"},
		{"\x2a\x0a", "shop"},
		{"\x2b\x00", "change.mismatch"},
	} {
		codes += each[0]
		want += each[1]
	}
	json, err = Unpack(body(want, codes))
	require.NoError(t, err)
	require.Equal(t, want, string(json))
}

func TestReceiptsOfEveryKindShrink(t *testing.T) {
	for _, json := range releasedReceipts(t) {
		require.Less(t, len(Pack(json)), len(json)/2, "%s", json)
	}
}

func FuzzPack(f *testing.F) {
	for _, json := range releasedReceipts(f) {
		f.Add(json)
	}
	var many []byte
	for i := range 3000 {
		many = fmt.Appendf(many, `"%016x","%d",`, i%700, i)
	}
	f.Add(many)
	for _, text := range []string{
		``, `"`, `""`, "\xc1\x00", `{ "a" : "\"é\u0000\\" }`, `","status":"okay"`, `"ABCDEF0123456789"`, `"0123456789abcdef0"`, `"x-0123456789abcdef01"`,
		`"2026-01-01T00:00:00.10Z"`, `"2026-01-01T00:00:00,5Z"`, `"2026-06-30T23:59:60Z"`, `"2026-01-01T01:00:00+01:00"`, `"0001-01-01T00:00:00Z"`,
		`"9999-12-31T23:59:59.999999999Z"`, `"1678-01-01T00:00:00Z","2262-01-01T00:00:00Z","1678-01-01T00:00:00.001Z"`,
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, json []byte) {
		stored := Pack(json)
		require.True(t, Is(stored), "it did not come back, and was left plain")
		back, err := Unpack(stored)
		require.NoError(t, err)
		require.Equal(t, string(json), string(back))
		require.Equal(t, string(json[:len(json)/2]), string(Head(stored, len(json)/2)))
	})
}

func FuzzUnpack(f *testing.F) {
	f.Add(Pack(releasedReceipts(f)[0]))
	f.Fuzz(func(t *testing.T, stored []byte) {
		json, _ := Unpack(stored)
		require.LessOrEqual(t, len(json), max(len(stored), receipt.MaxBytes))
		require.LessOrEqual(t, len(Head(stored, 100)), 100)
	})
}

func TestEveryDamageIsNoticed(t *testing.T) {
	json := releasedReceipts(t)[2]
	stored := Pack(json)
	for i := 1; i < len(stored); i++ {
		_, err := Unpack(stored[:i])
		require.Error(t, err, "cut at %d", i)
		require.True(t, bytes.HasPrefix(json, Head(stored[:i], len(json))), "the head, cut at %d", i)
		flipped := slices.Clone(stored)
		flipped[i] ^= 1 << (i % 8)
		_, err = Unpack(flipped)
		require.Error(t, err, "flipped at %d", i)
	}
	_, err := Unpack(append(stored, codePhrase))
	require.ErrorIs(t, err, errLength)
}

func TestUnpackingIsBounded(t *testing.T) {
	// These codes would give 64 GiB.
	bomb := "\x20\x80\x80\x04" + strings.Repeat("x", 1<<16) + strings.Repeat("\x30", 1<<20)
	_, err := Unpack(body("small", bomb))
	require.ErrorIs(t, err, errLength)
	for _, size := range []uint64{receipt.MaxBytes + 1, 1 << 36, 1<<64 - 1} {
		_, err = Unpack(append(binary.AppendUvarint([]byte{marker}, size), "crc!"+bomb...))
		require.ErrorIs(t, err, errLength)
	}
}
