package fakenas

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/gzip"
)

// encoding is the wire format of a result.
type encoding int

const (
	compact  encoding = iota // JSON-RPC
	indented                 // REST
	gzipped                  // REST, compressed by the NAS's nginx
)

// result is the outcome of a call.
type result struct {
	body      []byte
	generated *generatedEntries // further elements of the list in body; encode turns them into stream
	stream    func(io.Writer)   // replaces body
	work      work
	err       *callError
}

// encode converts a compact result.
func (r result) encode(e encoding) result {
	if r.err != nil {
		return r
	}
	if e != compact {
		r.body = indent(r.body)
	}
	write := func(w io.Writer) { _, _ = w.Write(r.body) }
	if r.generated != nil {
		write = func(w io.Writer) { r.generated.writeList(w, r.body, e) }
	}
	encoded := result{body: r.body, work: r.work}
	switch {
	case r.generated != nil && e == gzipped:
		encoded.stream = func(w io.Writer) { writeCompressed(w, write) }
	case r.generated != nil:
		encoded.stream = write
	case e == gzipped:
		var compressed bytes.Buffer
		writeCompressed(&compressed, write)
		encoded.body = compressed.Bytes()
	}
	return encoded
}

func writeCompressed(w io.Writer, write func(io.Writer)) {
	compressor := must(gzip.NewWriterLevel(w, gzip.BestSpeed))
	write(compressor)
	_ = compressor.Close()
}

// writeMessage writes r between prefix and suffix, or the corrupt message that fault causes.
func (r result) writeMessage(w io.Writer, prefix, suffix string, fault Fault) {
	switch fault {
	case HTML:
		_, _ = io.WriteString(w, htmlPage)
	case Truncate:
		message := prefix + string(r.body) + suffix
		_, _ = io.WriteString(w, message[:len(message)/2])
	case Endless:
		filler := bytes.Repeat([]byte(`{"name":"more"},`), 4096)
		for _, err := io.WriteString(w, prefix+"["); err == nil; {
			_, err = w.Write(filler)
		}
	default:
		_, _ = io.WriteString(w, prefix)
		if r.stream != nil {
			r.stream(w)
		} else {
			_, _ = w.Write(r.body)
		}
		_, _ = io.WriteString(w, suffix)
	}
}
