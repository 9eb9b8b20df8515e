package truenas

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/s2"
)

const (
	spoolChunkBytes = 128 << 10
	// maxEnvelopeBytes bounds the JSON-RPC members before a result, and those after it.
	maxEnvelopeBytes = 128
)

// spool holds one WebSocket message until its call reads it. All chunks but the first are
// compressed, because several large responses may wait at once.
type spool struct {
	head        []byte   // the first chunk
	chunks      [][]byte // the other chunks, as Snappy blocks
	tail        []byte   // the last maxEnvelopeBytes of the message
	size        int
	isDiscarded bool // only head, tail and size are kept
	scratch     []byte
}

// append copies chunk, which is at most spoolChunkBytes long.
func (s *spool) append(chunk []byte) {
	switch {
	case s.size == 0:
		s.head = bytes.Clone(chunk)
	case !s.isDiscarded && len(chunk) > 0:
		s.scratch = s2.EncodeSnappy(s.scratch[:cap(s.scratch)], chunk)
		s.chunks = append(s.chunks, bytes.Clone(s.scratch))
	}
	s.size += len(chunk)
	s.tail = append(s.tail, chunk[max(0, len(chunk)-maxEnvelopeBytes):]...)
	s.tail = s.tail[max(0, len(s.tail)-maxEnvelopeBytes):]
}

func (s *spool) discard() { s.chunks, s.isDiscarded = nil, true }

// Read consumes the spool, and releases each chunk as it goes.
func (s *spool) Read(buffer []byte) (int, error) {
	if len(s.head) == 0 {
		if len(s.chunks) == 0 {
			return 0, io.EOF
		}
		var err error
		if s.scratch, err = s2.Decode(s.scratch[:cap(s.scratch)], s.chunks[0]); err != nil {
			return 0, err
		}
		s.head, s.chunks[0], s.chunks = s.scratch, nil, s.chunks[1:]
	}
	count := copy(buffer, s.head)
	s.head = s.head[count:]
	return count, nil
}
