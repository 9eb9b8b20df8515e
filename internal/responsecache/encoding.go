package responsecache

import (
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	minCompressedBytes = 256       // below this, compression saves less than it costs
	smallWindowBytes   = 256 << 10 // an encoder takes twice its window
	largeWindowBytes   = 8 << 20   // the most that browsers accept
)

// encoding is a content coding.
type encoding struct {
	name            string
	header          []string
	compressors     *sync.Pool // nil for identity
	compressorBytes int        // the memory of one
}

type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

var (
	identityEncoding = &encoding{name: "identity"}
	gzipEncoding     = &encoding{"gzip", []string{"gzip"}, &sync.Pool{New: func() any { return gzip.NewWriter(nil) }}, 1 << 20}
	zstdEncoding     = newZstdEncoding(smallWindowBytes)
	// A flat list repeats whole subtrees, which only a large window finds.
	largeZstdEncoding = newZstdEncoding(largeWindowBytes)
)

func newZstdEncoding(windowBytes int) *encoding {
	return &encoding{"zstd", []string{"zstd"}, &sync.Pool{New: func() any {
		// Only an invalid option makes this fail.
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(windowBytes))
		return encoder
	}}, 2*windowBytes + 2<<20}
}

// forSize returns the encoding to use for JSON of at least that many bytes.
func (e *encoding) forSize(size int, acceptsIdentity bool) *encoding {
	switch {
	case size < minCompressedBytes && acceptsIdentity:
		return identityEncoding
	case e == zstdEncoding && size > chunkBytes:
		return largeZstdEncoding
	default:
		return e
	}
}

// negotiateEncoding picks the coding with the highest weight, as RFC 9110 says. A tie goes to zstd, but
// to gzip if zstd is acceptable only through "*". If none is acceptable, the response is not encoded.
func negotiateEncoding(acceptEncoding []string) (_ *encoding, acceptsIdentity bool) {
	const unlisted = -1.0
	identity, gzipWeight, zstdWeight, others := unlisted, unlisted, unlisted, unlisted
	for _, line := range acceptEncoding {
		for offer := range strings.SplitSeq(strings.ToLower(line), ",") {
			name, parameter, _ := strings.Cut(offer, ";")
			weight := 1.0
			if q, ok := strings.CutPrefix(strings.TrimSpace(parameter), "q="); ok {
				weight, _ = strconv.ParseFloat(q, 64) // 0, so unacceptable, if malformed
			}
			switch strings.TrimSpace(name) {
			case "identity":
				identity = max(weight, 0)
			case "gzip", "x-gzip":
				gzipWeight = max(weight, 0)
			case "zstd":
				zstdWeight = max(weight, 0)
			case "*":
				others = max(weight, 0)
			}
		}
	}
	if identity == unlisted {
		identity = others
	}
	if gzipWeight == unlisted {
		gzipWeight = others
	}
	if zstdWeight == unlisted && others > gzipWeight {
		zstdWeight = others
	}
	switch best := max(identity, gzipWeight, zstdWeight); {
	case best > 0 && best == zstdWeight:
		return zstdEncoding, identity != 0
	case best > 0 && best == gzipWeight:
		return gzipEncoding, identity != 0
	default:
		return identityEncoding, true
	}
}

// newWriter returns a writer that encodes into w. finish flushes it and returns it to its pool.
func (e *encoding) newWriter(w io.Writer) (encoder io.Writer, finish func() error) {
	if e == identityEncoding {
		return w, func() error { return nil }
	}
	c := e.compressors.Get().(compressor)
	c.Reset(w)
	return c, func() error {
		defer e.compressors.Put(c)
		defer c.Reset(nil) // so that the pool does not keep w alive
		return c.Close()
	}
}
