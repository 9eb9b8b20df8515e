package truenas

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func newSpool(data []byte, chunkBytes int) *spool {
	content := &spool{}
	for chunk := range slices.Chunk(data, chunkBytes) {
		content.append(chunk)
	}
	return content
}

// FuzzParseMessage compares parseMessage with a full JSON parse, for any chunk size.
func FuzzParseMessage(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc": "2.0", "result": [{"name": "a", "id": 7}], "id": 1}`,
		`{"jsonrpc":"2.0","result":"a,\"id\":7}","id":12}`,
		`{"jsonrpc":"2.0","result":{"a":1,"id":7},"id":12,"other":1}`,
		`{"id":3,"jsonrpc":"2.0","result":{"a":1,"id":7}}`,
		`{"jsonrpc":"2.0","error":{"code":-32001,"data":{"error":2,"reason":"x","trace":{}}},"id":2}`,
		`{"jsonrpc":"2.0","method":"collection_update","params":{"msg":"added","id":4}}`,
	} {
		f.Add([]byte(seed), uint8(31))
	}
	f.Fuzz(func(t *testing.T, data []byte, chunkBytes uint8) {
		actual, err := parseMessage(newSpool(data, int(chunkBytes)+1))
		require.NotEqual(t, actual == nil, err == nil)
		var expected message
		if json.Unmarshal(data, &expected) != nil || expected.ID == 0 || expected.Result == nil {
			return
		}
		require.Nil(t, err)
		require.Equal(t, expected.ID, actual.ID)
		result, readErr := jsontext.NewDecoder(actual.resultReader).ReadValue()
		require.NoError(t, readErr)
		require.Equal(t, string(expected.Result), string(result))

		discarded := newSpool(data, int(chunkBytes)+1)
		discarded.discard()
		actual, err = parseMessage(discarded)
		require.Nil(t, err)
		require.Contains(t, []int64{0, expected.ID}, actual.ID)
		require.Nil(t, actual.resultReader)
	})
}

func newListingMessage(entryCount int) []byte {
	data := []byte(`{"jsonrpc": "2.0", "result": [`)
	for index := range entryCount {
		data = fmt.Appendf(data, `{"name": "IMG_%[1]d.jpg", "path": "/mnt/tank/photos/IMG_%[1]d.jpg", "realpath": "/mnt/tank/photos/IMG_%[1]d.jpg", `+
			`"type": "FILE", "size": %d, "mode": 33188, "acl": false, "uid": 3000, "gid": 3000, "is_mountpoint": false, "is_ctldir": false, `+
			`"attributes": [], "xattrs": [], "zfs_attrs": ["ARCHIVE"]}, `, index, index*7919%10_000_019)
	}
	return append(data, `{}], "id": 1}`...)
}

func TestSpoolCompressesChunksAndReleasesThemWhenRead(t *testing.T) {
	data := newListingMessage(10_000)
	content := newSpool(data, spoolChunkBytes)
	require.Less(t, len(bytes.Join(content.chunks, nil)), len(data)/5)
	chunks := content.chunks
	actual, err := io.ReadAll(content)
	require.NoError(t, err)
	require.True(t, bytes.Equal(data, actual))
	require.Empty(t, bytes.Join(chunks, nil))
}

func BenchmarkSpoolListing(b *testing.B) {
	data := newListingMessage(200_000)
	b.SetBytes(int64(len(data)))
	b.ReportAllocs()
	for b.Loop() {
		m, _ := parseMessage(newSpool(data, spoolChunkBytes))
		_, _ = io.Copy(io.Discard, m.resultReader)
	}
}
