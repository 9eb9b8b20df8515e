package authn

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxComponentBytes is the limit of a file name, and of a whole dataset name.
const maxComponentBytes = 255

var (
	placeholderSyntax = regexp.MustCompile(`\{[A-Za-z_][A-Za-z0-9_-]*\}`)
	asciiLetter       = regexp.MustCompile(`[A-Za-z]`)
)

// pattern is literal text with placeholders, such as team-{team}.
type pattern struct {
	text         string
	placeholders []string // with their braces, in order
	greedy, lazy *regexp.Regexp
}

// parsePattern compiles text. If isAddress is true, its literal text after the last @ is a domain, which
// matches in any letter case.
func parsePattern(text string, isAddress bool) (*pattern, error) {
	p := &pattern{text: text, placeholders: placeholderSyntax.FindAllString(text, -1)}
	if strings.Contains(text, "}{") {
		return nil, fmt.Errorf("%q needs text between its placeholders", text)
	}
	literals := placeholderSyntax.Split(text, -1)
	for i, literal := range literals {
		if strings.ContainsAny(literal, "{}") {
			return nil, fmt.Errorf("%q has a brace that is not part of a placeholder such as {team}", text)
		}
		literals[i] = regexp.QuoteMeta(literal)
	}
	compile := func(placeholder string) (*regexp.Regexp, error) {
		expression := strings.Join(literals, placeholder)
		if at := strings.LastIndex(expression, "@"); isAddress && at >= 0 {
			expression = expression[:at] + asciiLetter.ReplaceAllStringFunc(expression[at:], matchBothCases)
		}
		return regexp.Compile("^" + expression + "$")
	}
	var err error
	if p.greedy, err = compile("([^/]+)"); err == nil {
		p.lazy, err = compile("([^/]+?)")
	}
	return p, err
}

// matchBothCases is not (?i), under which k would also match the Kelvin sign.
func matchBothCases(letter string) string {
	return "[" + strings.ToLower(letter) + strings.ToUpper(letter) + "]"
}

// splitText returns the text of each placeholder. It fails if text can be split in more than one
// way, as a-b-c can for {x}-{y}: only then do the greedy and the lazy match differ.
func (p *pattern) splitText(text string) (components []string, ok bool) {
	match := p.greedy.FindStringSubmatch(text)
	if match == nil || !slices.Equal(match, p.lazy.FindStringSubmatch(text)) {
		return nil, false
	}
	return match[1:], true
}

// matchValue returns each placeholder's component in a claim's value.
func (p *pattern) matchValue(value string) (components map[string]string, ok bool) {
	texts, ok := p.splitText(value)
	components = map[string]string{}
	for i, text := range texts {
		if !isSafeComponent(text) {
			return nil, false
		}
		components[p.placeholders[i]] = text
	}
	return components, ok
}

// expandPlaceholders fails if other components could give the same result: for tank/{x}-{y}, both
// (a-b, c) and (a, b-c) would get tank/a-b-c.
func (p *pattern) expandPlaceholders(components map[string]string) (text string, ok bool) {
	text = placeholderSyntax.ReplaceAllStringFunc(p.text, func(placeholder string) string { return components[placeholder] })
	_, ok = p.splitText(text)
	return text, ok
}

// isSafeComponent reports whether text, which has no slash, names only itself in a dataset name or
// path. A leading dot covers ".", ".." and ".zfs". Package policy trims some white space at the ends of
// a name, which would turn " tank" into tank. RuneError stands for any invalid UTF-8.
func isSafeComponent(text string) bool {
	return len(text) <= maxComponentBytes && !strings.HasPrefix(text, ".") && text == strings.TrimSpace(text) &&
		!strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError })
}
