package policy

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
)

// Grant is a scope as people write it. A nil list was not given; an empty one grants nothing.
type Grant struct {
	Routes, Datasets, Paths, UserProperties []string
}

// NewInstanceScope returns the scope of the --allow flags. By default that is defaultRoutes, all
// datasets, the datasets' directories, and no user properties.
func NewInstanceScope(grant Grant, knownRoutes, defaultRoutes []string) (*Scope, error) {
	unrestricted := &Scope{routes: knownRoutes, defaultRoutes: defaultRoutes, paths: subtrees{"/"}, propertyGlobs: []string{"*"}}
	grant, err := unrestricted.parseGrant(grant)
	if err != nil {
		return nil, err
	}
	instance := unrestricted.newChild(grant)
	if grant.Paths == nil && grant.Datasets == nil {
		instance.paths = subtrees{mountRoot}
	}
	return instance.withID(), nil
}

// Narrow is Intersect, but fails if a dataset or path of the grant is outside s. A name that is outside
// only by its trailing white space grants nothing and is no error, because stored clients files have such names.
func (s *Scope) Narrow(grant Grant) (*Scope, error) {
	grant, err := s.parseGrant(grant)
	if err != nil {
		return nil, err
	}
	for _, name := range grant.Datasets {
		if !s.containsDataset(name) && !s.containsDataset(strings.TrimSpace(name)) {
			return nil, fmt.Errorf("dataset %q is outside --allow.datasets %q", name, s.datasets)
		}
	}
	for _, root := range grant.Paths {
		if !s.paths.contain(root) && !s.paths.contain(path.Clean(strings.TrimSpace(root))) {
			return nil, fmt.Errorf("path %q is outside --allow.paths %q", root, s.paths)
		}
	}
	return s.Intersect(grant)
}

// Intersect returns a client's scope: the part of the grant that lies within s. If the grant has
// only one of datasets and paths, the other follows from it; with neither, both are as in s.
func (s *Scope) Intersect(grant Grant) (*Scope, error) {
	grant, err := s.parseGrant(grant)
	if err != nil {
		return nil, err
	}
	child := s.newChild(grant)
	if grant.Datasets == nil && grant.Paths != nil && !child.paths.contain(mountRoot) {
		child.datasets = s.clipDatasets(toDatasets(child.paths))
	}
	return child.withID(), nil
}

func (s *Scope) newChild(grant Grant) *Scope {
	child := &Scope{
		routes: grant.Routes, defaultRoutes: s.defaultRoutes, datasets: s.datasets, paths: s.paths, propertyGlobs: grant.UserProperties,
		parent: s, declaredDatasets: grant.Datasets, declaredPaths: grant.Paths,
	}
	if grant.Routes == nil {
		child.routes = slices.DeleteFunc(slices.Clone(s.routes), func(route string) bool { return !slices.Contains(s.defaultRoutes, route) })
	}
	if grant.Datasets != nil {
		child.datasets, child.paths = s.clipDatasets(grant.Datasets), s.paths.intersect(toDirectories(grant.Datasets))
	}
	if grant.Paths != nil {
		child.paths = s.paths.intersect(grant.Paths)
	}
	return child
}

func (s *Scope) clipDatasets(names subtrees) subtrees {
	if s.datasets == nil {
		return names.intersect(names)
	}
	return s.datasets.intersect(names)
}

func (s *Scope) withID() *Scope {
	s.id = hashID(fmt.Sprintf("%t%q%q%q", s.datasets == nil, s.datasets, s.paths, s.propertyGlobs))
	return s
}

// Describe returns, for an operator, what a scope that is no union grants.
func (s *Scope) Describe() string {
	description := fmt.Sprintf("routes %q, ", s.routes)
	switch {
	case s.datasets == nil:
		description += fmt.Sprintf("all datasets, paths %q", s.paths)
	case len(s.datasets)+len(s.paths) == 0:
		description += "but no dataset or path within the --allow flags"
	default:
		description += fmt.Sprintf("datasets %q, paths %q", s.datasets, s.paths)
	}
	if len(s.propertyGlobs) > 0 {
		description += fmt.Sprintf(", user properties %q", s.propertyGlobs)
	}
	return description
}

// parseGrant normalizes each item, and rejects routes and user properties that s lacks.
func (s *Scope) parseGrant(grant Grant) (Grant, error) {
	routes, routeErr := parseItems(grant.Routes, s.parseRoute)
	datasets, datasetErr := parseItems(grant.Datasets, parseDataset)
	paths, pathErr := parseItems(grant.Paths, parsePathRoot)
	properties, propertyErr := parseItems(grant.UserProperties, s.parseProperty)
	return Grant{routes, datasets, paths, properties}, cmp.Or(routeErr, datasetErr, pathErr, propertyErr)
}

// parseItems keeps nil distinct from empty.
func parseItems(items []string, parse func(string) (string, error)) (parsed []string, err error) {
	parsed = slices.Clone(items)
	for i, item := range items {
		parsed[i], err = parse(item)
		if trimmed := strings.TrimSpace(item); err != nil && trimmed != item { // with its white space, it names nothing
			parsed[i], err = parse(trimmed)
		}
		if err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

func (s *Scope) parseRoute(text string) (string, error) {
	route := strings.ToLower(strings.Trim(strings.TrimSpace(text), "/"))
	if s.ForRoute(route) != nil {
		return route, nil
	}
	if s.parent != nil && s.parent.ForRoute(route) != nil {
		return "", fmt.Errorf("route %q is outside --allow.routes", text)
	}
	return "", fmt.Errorf("route %q is none of %q", text, s.routes)
}

// parseDataset trims only what cannot be part of a name. A pool's name starts with a letter, and the
// only white space in a name is the space, which may be its last character.
func parseDataset(text string) (string, error) {
	name := strings.TrimLeftFunc(text, unicode.IsSpace)
	name = strings.TrimRightFunc(name, func(r rune) bool { return r != ' ' && unicode.IsSpace(r) })
	name = strings.TrimRight(name, "/")
	if name == "" || path.Clean("/"+name) != "/"+name || strings.ContainsAny(name, "@*?#\r\n\t") {
		return "", fmt.Errorf("dataset %q is not a name such as tank/apps, which covers all below it", text)
	}
	return name, nil
}

// parsePathRoot trims what precedes the first slash, and a line ending. Any other white space is part of a name.
func parsePathRoot(text string) (string, error) {
	text = strings.TrimLeftFunc(text, unicode.IsSpace)
	text = strings.TrimRight(text, "\r\n")
	if strings.ContainsAny(text, "*\r\n") {
		return "", fmt.Errorf("path %q is not one directory such as /mnt/tank/apps, which covers all below it", text)
	}
	return CleanPath(text)
}

func (s *Scope) parseProperty(text string) (string, error) {
	glob := strings.ToLower(strings.TrimSpace(text)) // ZFS allows no upper case or white space in these names
	if _, err := path.Match(glob, ""); err != nil || glob == "" {
		return "", fmt.Errorf("user property %q is neither a name nor a glob", text)
	}
	if !s.allowsProperty("", glob) {
		return "", fmt.Errorf("user property %q is outside --allow.user-properties", text)
	}
	return glob, nil
}
