package jsonrpc

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/coder/websocket"
)

const (
	bufferBytes   = 64 << 10 // a message up to this size is one frame
	maxFrameBytes = 256 << 10
)

var bufferPool = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, bufferBytes) }}

var errScopeChanged = errors.New("the scope changed while a message was being sent")

// message is an envelope around JSON that is already encoded.
type message struct {
	prefix string
	body   io.WriterTo
	suffix string
	// isInScope reports whether the client may still see body. It is nil if body has no data of the NAS.
	isInScope func() bool
}

// writeMessage streams m, and never holds more of it than one buffer. It closes the socket if it
// fails. The caller must hold writeMu.
func (s *session) writeMessage(m message) (writtenBytes int) {
	frames := &frameWriter{session: s, isInScope: m.isInScope}
	buffer := bufferPool.Get().(*bufio.Writer)
	buffer.Reset(frames)
	defer bufferPool.Put(buffer)
	defer buffer.Reset(nil)

	_, _ = buffer.WriteString(m.prefix) // Flush returns the first error
	_, err := m.body.WriteTo(buffer)
	_, _ = buffer.WriteString(m.suffix)
	if err == nil {
		frames.isLastWrite = true
		err = buffer.Flush()
	}
	if err == nil && frames.fragments != nil {
		err = frames.runWithTimeout(frames.fragments.Close)
	}
	switch {
	case errors.Is(err, errScopeChanged):
		s.close(websocket.StatusPolicyViolation, err.Error())
	case err != nil:
		s.close(websocket.StatusInternalError, "a message could not be sent")
	}
	return frames.writtenBytes
}

// frameWriter writes one WebSocket message.
type frameWriter struct {
	session      *session
	isInScope    func() bool
	isLastWrite  bool
	fragments    io.WriteCloser // nil unless the message has several frames
	writtenBytes int
}

func (w *frameWriter) Write(data []byte) (_ int, err error) {
	conn := w.session.conn
	// The library drops the connection when a context ends, so it gets none: close sends a close code.
	if w.isLastWrite && w.writtenBytes == 0 {
		w.writtenBytes = len(data)
		writeWhole := func() error { return conn.Write(context.Background(), websocket.MessageText, data) }
		return len(data), w.runWithTimeout(writeWhole)
	}
	if w.fragments == nil {
		if w.fragments, err = conn.Writer(context.Background(), websocket.MessageText); err != nil {
			return 0, err
		}
	}
	for frame := range slices.Chunk(data, maxFrameBytes) {
		if w.isInScope != nil && !w.isInScope() {
			return 0, errScopeChanged
		}
		if err := w.runWithTimeout(func() error { _, err := w.fragments.Write(frame); return err }); err != nil {
			return 0, err
		}
		w.writtenBytes += len(frame)
	}
	return len(data), nil
}

// runWithTimeout runs the write of one frame, unless the session has ended.
func (w *frameWriter) runWithTimeout(write func() error) error {
	if err := w.session.ctx.Err(); err != nil {
		return err
	}
	w.session.writeTimer.Reset(writeTimeout)
	defer w.session.writeTimer.Stop()
	return write()
}
