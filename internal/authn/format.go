package authn

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/truenas-facade/truenas-facade/internal/policy"
)

// formatVersion is the only version of the format, and that of a file without a version key.
const formatVersion = 1

// restrictionSyntax matches the start of a key that narrows an entry, however it is mistyped after that.
var restrictionSyntax = regexp.MustCompile(`(?i)^(route|dataset|path|user.?propert|expir)`)

// parseFile returns the valid entries, and an error for each part that it left out. If the file as a
// whole cannot be interpreted it returns only fileError. A relative ca_file is relative to directory.
func parseFile(content []byte, instance *policy.Scope, directory string) (entries []*parsedEntry, entryErrors []error, fileError error) {
	root, err := decodeDocument(content)
	if err != nil {
		return nil, nil, err
	}
	version := formatVersion
	p := parser{instance: instance, directory: directory, lines: splitSource(content), hashCounts: map[tokenHash]int{}}
	p.errs = decodeMapping(root, map[string]any{"version": &version, "anonymous": &yaml.Node{}, "clients": &yaml.Node{}})
	if version != formatVersion {
		return nil, nil, fmt.Errorf("the file has format version %d, and this release reads %d", version, formatVersion)
	}
	for _, err := range p.errs {
		if !errors.Is(err, errUnknownKey) {
			return nil, nil, err
		}
	}
	for i := 0; i < len(root.Content); i += 2 {
		switch key, value := root.Content[i], root.Content[i+1]; {
		case key.Value == "anonymous":
			p.parseAnonymous(key, value)
		case key.Value == "clients":
			p.parseClients(value)
		case restrictionSyntax.MatchString(key.Value):
			p.dropPreviousEntry(key)
		}
	}
	// Which of two entries with one hash is meant is unknown, so neither applies.
	return slices.DeleteFunc(p.entries, func(entry *parsedEntry) bool {
		return entry == nil || entry.isStaticToken() && p.hashCounts[entry.hash] > 1
	}), p.errs, nil
}

func decodeDocument(content []byte) (root *yaml.Node, err error) {
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("the file is over %d MiB", maxFileBytes>>20)
	}
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return &yaml.Node{Kind: yaml.MappingNode}, nil
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(&yaml.Node{}); !errors.Is(err, io.EOF) {
		return nil, errors.Join(errors.New("the file must be one YAML document"), err)
	}
	return document.Content[0], nil
}

// parser collects the entries of one file.
type parser struct {
	instance   *policy.Scope
	directory  string
	lines      sourceLines
	entries    []*parsedEntry    // nil for an invalid entry
	hashCounts map[tokenHash]int // invalid entries included
	errs       []error
}

func (p *parser) addEntry(entry *parsedEntry, err error) {
	if err != nil {
		entry, p.errs = nil, append(p.errs, err)
	}
	p.entries = append(p.entries, entry)
}

// dropPreviousEntry handles a restriction that wrong indentation or an extra dash has separated from
// its entry. Without the restriction the entry is valid, and wider than intended.
func (p *parser) dropPreviousEntry(restriction *yaml.Node) {
	if last := len(p.entries) - 1; last >= 0 && p.entries[last] != nil {
		p.entries[last] = nil
		p.errs = append(p.errs, addLine(restriction, errors.New("the previous entry is invalid too, because this line may belong to it")))
	}
}

func (p *parser) parseAnonymous(key, node *yaml.Node) {
	if isNull(node) {
		return
	}
	var grant policy.Grant
	decodeError := cmp.Or(decodeMapping(node, getGrantTargets(&grant))...)
	scope, err := p.instance.Narrow(grant)
	p.addEntry(&parsedEntry{client: &Client{Scope: scope}, source: p.lines.extractNode(key.Line, node)}, cmp.Or(decodeError, addLine(node, err)))
}

func (p *parser) parseClients(list *yaml.Node) {
	var nodes []yaml.Node
	if list.Decode(&nodes) != nil {
		p.addEntry(nil, addLine(list, errors.New("clients must be a list")))
	}
	for i := range nodes {
		p.addEntry(p.parseClient(&nodes[i]))
	}
}

// parseClient parses one item of clients. Two may share a name, so that a token can be replaced without downtime.
func (p *parser) parseClient(node *yaml.Node) (*parsedEntry, error) {
	var e Entry
	var hashText string
	var oidc yaml.Node
	targets := getGrantTargets(&e.Grant)
	targets["name"], targets["expires"], targets["token_sha256"], targets["oidc"] = &e.Name, &e.Expires, &hashText, &oidc
	decodeError := cmp.Or(decodeMapping(node, targets)...)
	if node.Kind == yaml.MappingNode && e.Name == "" && hashText == "" && oidc.IsZero() || restrictionSyntax.MatchString(node.Value) {
		p.dropPreviousEntry(node)
	}
	hash, hashError := p.parseHash(hashText)
	expires, err := e.validate()
	entry := &parsedEntry{expires: expires}
	switch {
	case decodeError != nil:
		return nil, decodeError
	case oidc.IsZero():
		scope, scopeError := p.instance.Narrow(e.Grant)
		entry.hash = hash
		entry.client = &Client{Name: e.Name, Entry: e.Name, ShareKey: "token " + e.Name, Scope: scope, ValidUntil: expires}
		return entry, addLine(node, cmp.Or(hashError, err, scopeError))
	case hashText != "":
		return nil, addLine(node, errors.New("an entry has either token_sha256 or oidc, not both"))
	case err != nil:
		return nil, addLine(node, err)
	default:
		entry.source = p.lines.extractNode(node.Line, node)
		entry.rule, err = parseOIDCRule(&oidc, e, p.instance, p.directory)
		return entry, err
	}
}

func (p *parser) parseHash(text string) (tokenHash, error) {
	decoded, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(decoded) != sha256.Size {
		return tokenHash{}, errors.New("token_sha256 must be the 64 hex digits that `truenas-facade token` prints, not the token")
	}
	hash := tokenHash(decoded)
	if hash == sha256.Sum256(nil) {
		return hash, errors.New("token_sha256 is the hash of an empty token")
	}
	if p.hashCounts[hash]++; p.hashCounts[hash] > 1 {
		return hash, errors.New("another client has the same token")
	}
	return hash, nil
}
