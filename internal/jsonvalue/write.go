package jsonvalue

import (
	"encoding/json/jsontext"
	"io"
	"iter"
	"sync"
)

// chunkSize bounds the memory that encoding takes. A flat list of a deep tree is many times the
// size of the tree, so it is never built whole just to be written.
const chunkSize = 64 << 10

var chunkPool = sync.Pool{New: func() any { return new([2 * chunkSize]byte) }}

// WriteTo writes the value as compact JSON.
func (v *Value) WriteTo(w io.Writer) (int64, error) {
	chunk := chunkPool.Get().(*[2 * chunkSize]byte)
	defer chunkPool.Put(chunk)
	out := writer{to: w}
	out.flush(out.appendValue(chunk[:0], v))
	return out.written, out.err
}

// WriteArray writes items as a compact JSON array. It holds one item at a time.
func WriteArray(w io.Writer, items iter.Seq[*Value]) (int64, error) {
	chunk := chunkPool.Get().(*[2 * chunkSize]byte)
	defer chunkPool.Put(chunk)
	out, buf, separator := writer{to: w}, chunk[:0], ""
	buf = append(buf, '[')
	for item := range items {
		if buf, separator = out.appendValue(append(buf, separator...), item), ","; out.err != nil {
			break
		}
	}
	out.flush(append(buf, ']'))
	return out.written, out.err
}

type writer struct {
	to      io.Writer
	written int64
	err     error
}

func (w *writer) appendValue(buf []byte, v *Value) []byte {
	if len(buf) >= chunkSize {
		buf = w.flush(buf)
	}
	buf = append(buf, v.text()...)
	if !v.isIndexed() {
		return buf
	}
	isObject := v.Kind() == Object
	for i, part := range v.parts {
		if i > 0 {
			buf = append(buf, ',')
		}
		if isObject && part.start > 0 {
			buf = append(buf, part.source...)
			continue
		}
		if isObject {
			buf = appendKey(buf, part.name)
		}
		if buf = w.appendValue(buf, part); w.err != nil {
			break
		}
	}
	if isObject {
		return append(buf, '}')
	}
	return append(buf, ']')
}

func appendKey(buf []byte, name string) []byte {
	buf, _ = jsontext.AppendQuote(buf, name) // as in NewString
	return append(buf, ':')
}

func (w *writer) flush(buf []byte) []byte {
	if w.err == nil {
		var n int
		n, w.err = w.to.Write(buf)
		w.written += int64(n)
	}
	return buf[:0]
}
