package accesslog

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/authn"
)

// redact hides every credential that a client may have put into text.
func (r *Recorder) redact(text string) string {
	text = hideTrueNASKeys(r.RedactKey(text))
	return hideCredentials(hideJWTs(text), strings.ToLower(r.TokenHeader))
}

// HideCredentials is for the facade's own log, where text may have a client's path.
func HideCredentials(text string) string { return hideCredentials(hideJWTs(hideTrueNASKeys(text)), "") }

// trueNASKeyPattern is an id, a dash and 64 letters and digits.
var trueNASKeyPattern = regexp.MustCompile(`[0-9]-[A-Za-z0-9]{64,}`)

// hideTrueNASKeys replaces any NAS's key, which a client may send by mistake. A name that ends in a
// hexadecimal digest has no upper-case letter, and stays.
func hideTrueNASKeys(text string) string {
	for part := range strings.SplitSeq(text, "-") {
		// Almost no text passes this test, so the costly regular expression rarely runs.
		if len(part) >= 64 && len(part) < len(text) && !strings.ContainsAny(part[:64], "/ .=&?") {
			return trueNASKeyPattern.ReplaceAllStringFunc(text, func(key string) string {
				if key == strings.ToLower(key) {
					return key
				}
				return key[:2] + "[hidden]"
			})
		}
	}
	return text
}

// jwtPayloadPrefix is the dot after a JWT's header, and `{"` in base64url.
const jwtPayloadPrefix = ".eyJ"

// hideJWTs replaces the payload and signature of a JWT under any parameter name, such as id_token_hint.
func hideJWTs(text string) string {
	if !strings.Contains(text, jwtPayloadPrefix) {
		return text
	}
	parts := strings.Split(text, jwtPayloadPrefix)
	for i := 1; i < len(parts); i++ {
		parts[i] = strings.TrimLeft(parts[i], "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.")
	}
	return strings.Join(parts, ".[hidden]")
}

// hideCredentials replaces a client token, and the value of a URL parameter such as TrueNAS's
// auth_token or one named lowerTokenHeader. It takes linear time, since any client can fill the logged fields; a regular expression
// costs milliseconds for each such request.
func hideCredentials(text, lowerTokenHeader string) string {
	if !strings.ContainsAny(text, "=_%") && !strings.Contains(text, "0-") {
		return text
	}
	markers := append(make([]string, 0, 4), "token=", "tnf_", authn.TokenPrefix)
	if lowerTokenHeader != "" {
		markers = append(markers, lowerTokenHeader+"=")
	}
	var hidden []byte
	copied := 0
	for i := 0; i < len(text); i++ {
		for _, marker := range markers {
			if text[i]|0x20 != marker[0] && text[i] != '%' {
				continue
			}
			if rest, ok := cutEncodedPrefix(text[i:], marker); ok {
				hidden = append(append(hidden, text[copied:len(text)-len(rest)]...), "[hidden]"...)
				if copied = len(text); strings.ContainsAny(rest, "& ") {
					copied += strings.IndexAny(rest, "& ") - len(rest)
				}
				i = copied - 1
				break
			}
		}
	}
	if hidden == nil {
		return text
	}
	return string(append(hidden, text[copied:]...))
}

// cutEncodedPrefix matches a lower-case prefix in any letter case and at any depth of percent-encoding.
func cutEncodedPrefix(text, prefix string) (rest string, ok bool) {
	for _, expected := range []byte(prefix) {
		if text == "" {
			return "", false
		}
		character := text[0]
		if text = text[1:]; character == '%' {
			for strings.HasPrefix(text, "25") {
				text = text[2:]
			}
			if len(text) < 2 || text[0] < '2' || text[0] > '7' {
				return "", false
			}
			code, _ := strconv.ParseUint(text[:2], 16, 8) // 0, which matches nothing, if malformed
			character, text = byte(code), text[2:]
		}
		if 'A' <= character && character <= 'Z' {
			character += 'a' - 'A'
		}
		if character != expected {
			return "", false
		}
	}
	return text, true
}
