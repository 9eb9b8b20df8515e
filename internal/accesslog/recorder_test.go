package accesslog

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/authn"
)

func writeLine(format Format, record *Record) string {
	var output bytes.Buffer
	redactKey := strings.NewReplacer("own-key", "[key]").Replace
	(&Recorder{Output: &output, Format: format, RedactKey: redactKey, TokenHeader: "X-Facade-Auth"}).Write(record)
	return output.String()
}

func TestBothFormatsHideEveryKindOfCredentialInEveryField(t *testing.T) {
	for _, text := range []string{
		"own-key", "?auth_token=SECRET", "/tnf_SECRET", "/0-tnfSECRET", "0%2DtnfSECRET", "?x-facade-auth=SECRET", "h.eyJSECRET.SECRET",
		"/12-SECRET" + strings.Repeat("a", 58) + "/",
	} {
		for _, format := range []Format{Combined, JSON} {
			line := writeLine(format, &Record{Method: text, URI: text, Target: text, Referer: text, UserAgent: text})
			require.NotRegexp(t, "SECRET|own-key", line)
		}
	}
	digestName := "/mnt/tank/pvc-1-" + strings.Repeat("a", 64)
	require.Contains(t, writeLine(JSON, &Record{Target: digestName}), digestName)
}

func TestJSONLineHasTheAuditFields(t *testing.T) {
	for expectedCache, record := range map[string]Record{"hit": {Status: 304, IsHit: true}, "miss": {Status: 200}, "none": {Status: 403}} {
		record.Client = &authn.Client{Name: "ann", Subject: "ann", Entry: "teams"}
		record.Address, record.Route, record.Target = "192.0.2.1", "filesystem/listdir", "/mnt/a\n\"b"
		var fields map[string]any
		require.NoError(t, json.Unmarshal([]byte(writeLine(JSON, &record)), &fields))
		require.Subset(t, fields, map[string]any{
			"client": "teams", "subject": "ann", "address": "192.0.2.1", "route": "filesystem/listdir", "target": "/mnt/a\n\"b",
			"status": float64(record.Status), "cache": expectedCache,
		})
	}
}

// FuzzField checks that no text ends its field or line, and compares hideCredentials with a regular expression.
func FuzzField(f *testing.F) {
	for _, seed := range []string{"/?auth_token=a&b=token= c", "AUTH_TOKEN%3Dabc", "%74o%256ben=x", "a\"\n\xff", "tnf_ABCD", "0-tnfABCD", "tok%65n=", "%25"} {
		f.Add(seed)
	}
	var markers []string
	for _, marker := range []string{"token=", "tnf_", authn.TokenPrefix} {
		pattern := ""
		for lower := range strings.SplitSeq(marker, "") {
			upper := strings.ToUpper(lower)
			pattern += fmt.Sprintf("(?:%s|%s|%%(?:25)*(?i:%x|%x))", lower, upper, lower, upper)
		}
		markers = append(markers, pattern)
	}
	reference := regexp.MustCompile("(" + strings.Join(markers, "|") + ")[^& ]*")
	recorder := &Recorder{RedactKey: func(text string) string { return text }}
	f.Fuzz(func(t *testing.T, text string) {
		require.Regexp(t, `^([ !#-\[\]-~]|\\["\\]|\\x[0-9a-f]{2})*$`, string(recorder.appendField(nil, text)))
		require.Equal(t, reference.ReplaceAllString(text, "${1}[hidden]"), hideCredentials(text, ""))
		line := writeLine(JSON, &Record{Target: text})
		require.NoError(t, json.Unmarshal([]byte(line), new(any)))
		require.Equal(t, 1, strings.Count(line, "\n"))
	})
}
