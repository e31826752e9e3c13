package textfile_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
)

func TestMarkedFilesGiveTheSameText(t *testing.T) {
	const text = "café 😀\r\n"
	for _, e := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		saved, err := e.NewEncoder().Bytes([]byte(text))
		require.NoError(t, err)
		whole, err := textfile.Text(saved)
		require.NoError(t, err)
		require.Equal(t, text, string(whole))
		streamed, err := io.ReadAll(textfile.NewReader(bytes.NewReader(saved)))
		require.NoError(t, err)
		require.Equal(t, text, string(streamed))
	}
}

func TestOtherEncodingsAreRefusedWithTheirLine(t *testing.T) {
	for saved, line := range map[string]string{"a\nb\ncaf\xe9\n": "line 3", "\xef\xbb\xbfa\n\xe9": "line 2", "a\x00b\x00": "line 1"} {
		_, err := textfile.Text([]byte(saved))
		require.ErrorContains(t, err, line+" is not UTF-8")
	}
	require.Equal(t, "caf\xe9", string(textfile.Decode([]byte("\xef\xbb\xbfcaf\xe9"))))
}
