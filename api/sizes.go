package api

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strconv"
)

// signedSize decodes a uint64 from ZFS into an int64 field. A size of 2^63 or more is the result of
// an underflow in ZFS, so it wraps to the negative number that it stands for; uint64(size) restores it.
type signedSize int64

func (s *signedSize) UnmarshalJSON(text []byte) error {
	if unsigned, err := strconv.ParseUint(string(text), 10, 64); err == nil {
		*s = signedSize(unsigned)
		return nil
	}
	return json.Unmarshal(text, (*int64)(s))
}

// UnmarshalJSONFrom decodes a pool. A Size, Allocated or Free of 2^63 or more becomes negative.
func (p *Pool) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type plainPool Pool
	pool := struct {
		*plainPool
		Size      *signedSize `json:"size"`
		Allocated *signedSize `json:"allocated"`
		Free      *signedSize `json:"free"`
	}{(*plainPool)(p), (*signedSize)(p.Size), (*signedSize)(p.Allocated), (*signedSize)(p.Free)}
	err := json.UnmarshalDecode(decoder, &pool)
	p.Size, p.Allocated, p.Free = (*int64)(pool.Size), (*int64)(pool.Allocated), (*int64)(pool.Free)
	return err
}

// UnmarshalJSONFrom decodes a property. A Parsed of 2^63 or more becomes negative.
func (p *IntegerProperty) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type plainProperty IntegerProperty
	property := struct {
		*plainProperty
		Parsed *signedSize `json:"parsed"`
	}{(*plainProperty)(p), (*signedSize)(p.Parsed)}
	err := json.UnmarshalDecode(decoder, &property)
	p.Parsed = (*int64)(property.Parsed)
	return err
}
