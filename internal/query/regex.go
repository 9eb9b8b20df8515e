package query

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
)

// compileRegex compiles an expression that is anchored at the start, like Python's re.match.
func (p *parser) compileRegex(text string) (*regexp.Regexp, error) {
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, err
	}
	if p.regexSteps += countSteps(tree); p.regexSteps > maxRegexSteps {
		return nil, fmt.Errorf("the regular expressions are too large: over %d steps with repeats written out", maxRegexSteps)
	}
	if p.regexRunes += countClassRunes(tree); p.regexRunes > maxRegexRunes {
		return nil, fmt.Errorf("the regular expressions are too large: over %d character ranges", maxRegexRunes/2)
	}
	if strings.Contains(text, `\Q`) {
		if _, err := syntax.Parse(text+`\E`, syntax.Perl); err == nil {
			text += `\E` // an open literal would include the group's parenthesis
		}
	}
	// text has parsed, so it cannot close the group. tree.String takes milliseconds for each negated class.
	// The optional x changes no match. It disables the one-pass compiler, which copies a class for each repeat.
	return regexp.Compile(`\A(?:` + text + `)x??`)
}

// countSteps estimates the size of the compiled expression, before compiling spends the memory.
func countSteps(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += countSteps(sub)
	}
	return size * max(1, tree.Min, tree.Max)
}

// countClassRunes measures character classes, which are one step each: \pL alone takes 5 KB.
func countClassRunes(tree *syntax.Regexp) int {
	count := len(tree.Rune)
	for _, sub := range tree.Sub {
		count += countClassRunes(sub)
	}
	return count
}
