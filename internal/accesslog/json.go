package accesslog

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"
	"time"
)

type jsonLine struct {
	Time       string  `json:"time"`
	Client     string  `json:"client,omitempty"`
	Subject    string  `json:"subject,omitempty"`
	Address    string  `json:"address"`
	Method     string  `json:"method"`
	URI        string  `json:"uri"`
	Route      string  `json:"route,omitempty"`
	Target     string  `json:"target,omitempty"`
	Status     int     `json:"status"`
	Cache      string  `json:"cache,omitempty"`
	Bytes      int     `json:"bytes"`
	DurationMS float64 `json:"duration_ms"`
	Referer    string  `json:"referer,omitempty"`
	UserAgent  string  `json:"user_agent,omitempty"`
}

// appendJSON appends one object on one line. Bytes that are not UTF-8 become U+FFFD.
func (r *Recorder) appendJSON(line []byte, record *Record) []byte {
	fields := jsonLine{
		Time: record.StartedAt.Format("2006-01-02T15:04:05.000Z07:00"), Address: record.Address,
		Method: r.redact(record.Method), URI: r.redact(record.URI), Route: record.Route, Target: r.redact(record.Target),
		Status: record.Status, Bytes: record.Bytes, DurationMS: float64(time.Since(record.StartedAt).Microseconds()) / 1000,
		Referer: r.redact(record.Referer), UserAgent: r.redact(record.UserAgent),
	}
	if record.Client != nil {
		fields.Client, fields.Subject = record.Client.Entry, record.Client.Subject
	}
	switch {
	case record.Route == "":
	case record.Status >= http.StatusBadRequest:
		fields.Cache = "none"
	case record.IsHit:
		fields.Cache = "hit"
	default:
		fields.Cache = "miss"
	}
	text, _ := json.Marshal(&fields, jsontext.AllowInvalidUTF8(true), jsontext.EscapeForJS(true)) // no field can fail
	return append(append(line, text...), '\n')
}
