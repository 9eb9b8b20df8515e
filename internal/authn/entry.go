package authn

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/policy"
)

// TokenPrefix starts each generated token. With it a token has the form of a TrueNAS API key (digits, a
// dash, letters and digits), which midclt requires, and a log can still recognize it.
const TokenPrefix = "0-tnf"

// validName allows no character that could end a field of the access log.
var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$`)

// Entry is a client as it is written in the file, without its credential.
type Entry struct {
	Name    string
	Expires string // a date (its start, UTC) or an RFC 3339 time; empty for never
	policy.Grant
}

func getGrantTargets(g *policy.Grant) map[string]any {
	return map[string]any{"routes": &g.Routes, "datasets": &g.Datasets, "paths": &g.Paths, "user_properties": &g.UserProperties}
}

// validate checks Name and parses Expires.
func (e Entry) validate() (expires time.Time, err error) {
	if !validName.MatchString(e.Name) {
		return expires, fmt.Errorf("name %q must be 1 to 64 letters, digits and ._@-", e.Name)
	}
	if e.Expires == "" {
		return expires, nil
	}
	layout := time.RFC3339
	if len(e.Expires) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	text := strings.Replace(e.Expires, " ", "T", 1) // as `date --rfc-3339` and YAML libraries write a time
	if expires, err = time.Parse(layout, text); err != nil {
		return expires, fmt.Errorf("expires %q is neither like 2030-12-31 nor like 2030-12-31T18:00:00Z", e.Expires)
	}
	if expires.IsZero() { // 0001-01-01 is in the past, and must not mean "never"
		expires = time.Unix(0, 0)
	}
	return expires, nil
}

// Issue generates a token, and the lines that go under `clients:` for it. The entry must lie within widest.
func (e Entry) Issue(widest *policy.Scope) (token, lines string, err error) {
	_, err = e.validate()
	_, scopeError := widest.Narrow(e.Grant)
	if err := cmp.Or(err, scopeError); err != nil {
		return "", "", err
	}
	var out strings.Builder
	fmt.Fprintf(&out, "\n  - name: %q\n", e.Name) // the file that it is appended to may lack a final newline
	targets := getGrantTargets(&e.Grant)
	for _, key := range []string{"routes", "datasets", "paths", "user_properties"} {
		if list := *targets[key].(*[]string); list != nil {
			var items []string
			for _, item := range list {
				items = append(items, strconv.Quote(item)) // YAML has the same escapes, and would fold a literal U+0085
			}
			fmt.Fprintf(&out, "    %s: [%s]\n", key, strings.Join(items, ","))
		}
	}
	if e.Expires != "" {
		fmt.Fprintf(&out, "    expires: %s\n", e.Expires)
	}
	// The hash comes last, so that a truncated entry is invalid and not wider.
	token = TokenPrefix + rand.Text()
	fmt.Fprintf(&out, "    token_sha256: %x\n", sha256.Sum256([]byte(token)))
	return token, out.String(), nil
}
