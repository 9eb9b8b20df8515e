package truenas

import (
	"errors"
	"io"
	"time"
)

// minSpoolBytes is kept of any message, so that a small limit does not hide an error's reason.
const minSpoolBytes = 1 << 20

// runReadLoop never waits for a call's decode callback: each response is spooled first.
func (s *socket) runReadLoop() {
	defer s.conn.CloseNow() //nolint:errcheck // the socket already has its error
	buffer := make([]byte, spoolChunkBytes)
	for {
		m, err := s.readMessage(buffer)
		switch diagnosis, isDiagnosed := errors.AsType[*Error](err); {
		case isDiagnosed:
			s.closeWithError(diagnosis)
			return
		case err != nil:
			s.closeAsLost(err)
			return
		case m.ID != 0:
			s.deliverResponse(m)
		default:
			s.client.events.publish(s, m)
		}
	}
}

// readMessage reads to the end of a message even if it is over every limit, because its id comes
// last. An oversized response then fails only its own call. An *Error is about the message, and any
// other error is about the connection.
func (s *socket) readMessage(buffer []byte) (*message, error) {
	_, frames, err := s.conn.Reader(s.ctx)
	if err != nil {
		return nil, err
	}
	maxBytes, onlyCallID := s.describePendingCalls()
	var content spool
	var discardDeadline time.Time
	for {
		count, err := readChunk(frames, buffer)
		if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a lost connection
			return nil, err
		}
		s.hasReceived.Store(true)
		content.append(buffer[:count])
		if err != nil {
			return parseMessage(&content)
		}
		limit := maxBytes
		if !resultPrefixPattern.Match(content.head) { // an event or an error
			limit, onlyCallID = max(limit, s.client.config.MaxResponseBytes), 0
		}
		switch {
		case !content.isDiscarded && content.size > limit+maxEnvelopeBytes:
			content.discard()
			discardDeadline = time.Now().Add(s.client.config.Timeout)
			if onlyCallID != 0 {
				s.deliverResponse(&message{ID: onlyCallID, resultBytes: content.size})
			}
		case content.isDiscarded && time.Now().After(discardDeadline):
			return nil, newConnectionLostError(errors.New("an oversized message did not end within --truenas.timeout"))
		}
	}
}

// readChunk fills buffer. Unlike io.ReadFull, it returns the reader's own error, so that the end
// of a message differs from the end of the connection.
func readChunk(reader io.Reader, buffer []byte) (count int, err error) {
	for count < len(buffer) && err == nil {
		var readCount int
		readCount, err = reader.Read(buffer[count:])
		count += readCount
	}
	return count, err
}

// describePendingCalls returns the largest result that a pending call accepts. If only one call
// can be the subject of the next response, it returns its ID too.
func (s *socket) describePendingCalls() (maxBytes int, onlyCallID int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maxBytes = minSpoolBytes
	for id, call := range s.pending {
		maxBytes, onlyCallID = max(maxBytes, call.maxBytes), id
	}
	if len(s.pending)+len(s.abandoned) != 1 {
		onlyCallID = 0
	}
	return maxBytes, onlyCallID
}
