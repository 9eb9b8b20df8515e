package accesslog

import (
	"cmp"
	"strconv"
)

type formattedTime struct {
	unixSeconds int64
	text        string
}

// appendCombined appends a line in Apache's Combined format. The user is the client's name.
func (r *Recorder) appendCombined(line []byte, record *Record) []byte {
	timestamp := r.lastTime.Load()
	if timestamp == nil || timestamp.unixSeconds != record.StartedAt.Unix() {
		timestamp = &formattedTime{record.StartedAt.Unix(), record.StartedAt.Format(` [02/Jan/2006:15:04:05 -0700] "`)}
		r.lastTime.Store(timestamp)
	}
	user := "-"
	if record.Client != nil {
		user = cmp.Or(record.Client.Name, user)
	}
	line = append(append(line, record.Address...), " - "...)
	line = append(appendEscaped(line, user, ' '), timestamp.text...)
	line = append(r.appendField(line, record.Method), ' ')
	line = append(r.appendField(line, record.URI), ' ')
	line = append(append(line, record.Protocol...), `" `...)
	line = append(strconv.AppendInt(line, int64(record.Status), 10), ' ')
	if record.Bytes == 0 {
		line = append(line, '-')
	} else {
		line = strconv.AppendInt(line, int64(record.Bytes), 10)
	}
	line = r.appendField(append(line, ` "`...), cmp.Or(record.Referer, "-"))
	line = r.appendField(append(line, `" "`...), cmp.Or(record.UserAgent, "-"))
	return append(line, "\"\n"...)
}

func (r *Recorder) appendField(line []byte, text string) []byte {
	return appendEscaped(line, r.redact(text), 0)
}

// appendEscaped escapes as Apache does, and the field's separator too, so that a client's text cannot
// end its field or line.
func appendEscaped(line []byte, text string, separator byte) []byte {
	const hexDigits = "0123456789abcdef"
	for _, b := range []byte(text) {
		switch {
		case b == '"' || b == '\\':
			line = append(line, '\\', b)
		case b < ' ' || b > '~' || b == separator:
			line = append(line, '\\', 'x', hexDigits[b>>4], hexDigits[b&15])
		default:
			line = append(line, b)
		}
	}
	return line
}
