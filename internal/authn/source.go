package authn

import (
	"encoding/hex"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// toLineFeeds replaces each of YAML's line breaks. A regular expression would take a third of a reload's time.
var toLineFeeds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")

// sourceLines is the lines of a file without comments and indentation. It needs no valid YAML.
type sourceLines []string

// splitSource treats every # as the start of a comment. A # in a quoted value can therefore hide a
// hash on its line, which fails closed.
func splitSource(content []byte) sourceLines {
	content, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), content) // YAML may be UTF-16
	lines := strings.Split(toLineFeeds.Replace(string(content)), "\n")
	for i, line := range lines {
		line, _, _ = strings.Cut(line, "#")
		lines[i] = strings.TrimSpace(line)
	}
	return lines
}

// join returns the non-empty lines, each between two newlines, so that a substring match is a match of whole lines.
func (lines sourceLines) join() string {
	nonEmpty := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return line == "" })
	return "\n" + strings.Join(nonEmpty, "\n") + "\n"
}

// extractNode joins the lines from firstLine, which counts from 1, to the last value in node.
func (lines sourceLines) extractNode(firstLine int, node *yaml.Node) string {
	for len(node.Content) > 0 {
		node = node.Content[len(node.Content)-1]
	}
	end := min(node.Line, len(lines))
	return lines[min(firstLine-1, end):end].join()
}

// filterRemainingEntries returns the entries that are still in content, which cannot be parsed.
// A static token remains if its hash does. Any other entry has no unique value, so all its lines must remain.
func filterRemainingEntries(entries []*parsedEntry, content []byte) []*parsedEntry {
	source := splitSource(content).join()
	hashes := map[string]bool{}
	for word := range strings.FieldsFuncSeq(strings.ToLower(source), isWordSeparator) {
		if len(word) == hex.EncodedLen(len(tokenHash{})) {
			hashes[word] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(entries), func(entry *parsedEntry) bool {
		if entry.isStaticToken() {
			return !hashes[hex.EncodeToString(entry.hash[:])]
		}
		return strings.TrimSpace(entry.source) == "" || !strings.Contains(source, entry.source)
	})
}

func isWordSeparator(r rune) bool { return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') }
