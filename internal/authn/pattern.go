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

var placeholderSyntax = regexp.MustCompile(`\{[A-Za-z_][A-Za-z0-9_-]*\}`)

// pattern is literal text with placeholders, such as team-{team}.
type pattern struct {
	text         string
	placeholders []string // with their braces, in order
	greedy, lazy *regexp.Regexp
}

func parsePattern(text string) (*pattern, error) {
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
	var err error
	if p.greedy, err = regexp.Compile("^" + strings.Join(literals, "([^/]+)") + "$"); err == nil {
		p.lazy, err = regexp.Compile("^" + strings.Join(literals, "([^/]+?)") + "$")
	}
	return p, err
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
// path. A leading dot covers ".", ".." and ".zfs". Package policy trims white space, which would
// turn "tank/teams/ " into tank/teams. RuneError stands for any invalid UTF-8.
func isSafeComponent(text string) bool {
	return len(text) <= maxComponentBytes && !strings.HasPrefix(text, ".") && text == strings.TrimSpace(text) &&
		!strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError })
}
