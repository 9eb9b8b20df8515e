package truenas

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"time"
)

// decoderOptions accept what TrueNAS sends: CORE's file names may contain lone surrogates.
var decoderOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// responseBody is a stream that starts with a method's JSON result.
type responseBody struct {
	reader io.Reader
	// httpBody is set over REST, where reader waits for the network and ends with the result.
	httpBody io.Closer
	maxBytes int

	byteCount    int
	readDuration time.Duration
	readErr      *Error
}

// Read records its error in readErr, because a decode callback may return it in any form.
func (b *responseBody) Read(buffer []byte) (int, error) {
	if b.readErr != nil {
		return 0, b.readErr
	}
	start := time.Now()
	count, err := b.reader.Read(buffer)
	b.readDuration += time.Since(start)
	switch b.byteCount += count; {
	case b.byteCount > b.maxBytes:
		b.readErr = newTooLargeError(b.maxBytes)
	case err != nil && !errors.Is(err, io.EOF):
		b.readErr = NewTransportError(err)
	default:
		return count, err
	}
	return 0, b.readErr
}

func (b *responseBody) close() {
	if b.httpBody != nil {
		b.httpBody.Close()
	}
}

// decode runs the callback and classifies its error.
func (b *responseBody) decode(callback func(*jsontext.Decoder) error) (result callResult) {
	decoder := jsontext.NewDecoder(b, decoderOptions)
	err := callback(decoder)
	hasTrailingData := false
	if b.httpBody != nil {
		if err == nil {
			_, trailingErr := decoder.ReadToken()
			hasTrailingData = !errors.Is(trailingErr, io.EOF)
		}
		result.Duration = b.readDuration
	}
	_, isSyntaxError := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case b.readErr != nil:
		result.err = b.readErr
	case hasTrailingData:
		result.err = NewDecodeError(errors.New("data follows the JSON value"))
	case isSyntaxError, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		result.err = NewDecodeError(err)
	default:
		result.decodeErr = err
	}
	return result
}
