// Package policy makes every visibility decision beyond the field allowlist of openapi.yaml, as pure
// functions. It is applied before a client's query, so no query can reach anything else.
package policy

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
)

// Scope is what one client may see. It is immutable.
type Scope struct {
	id            string
	routes        []string
	defaultRoutes []string // for a grant without routes
	datasets      subtrees // nil means all
	paths         subtrees
	propertyGlobs []string
	parent        *Scope

	declaredDatasets, declaredPaths []string

	// Only in a union.
	members []*Scope
	byRoute map[string]*Scope
}

func hashID(description string) string {
	sum := sha256.Sum256([]byte(description))
	return string(sum[:])
}

// ID is equal only for scopes of one instance that see the same data. It is a SHA-256 digest, not text.
func (s *Scope) ID() string { return s.id }

// ForRoute returns the scope that applies on route, or nil if the route is denied.
func (s *Scope) ForRoute(route string) *Scope {
	if s.byRoute != nil {
		return s.byRoute[route]
	}
	if slices.Contains(s.routes, route) {
		return s
	}
	return nil
}

// PathRoots returns the directories in which the scope may list.
func (s *Scope) PathRoots() []string { return append([]string{}, s.paths...) }

// DatasetRoots returns the subtrees that the scope contains, unless it contains all datasets.
func (s *Scope) DatasetRoots() (roots []string, isAll bool) { return s.datasets, s.datasets == nil }

// DeclaredRoots returns the datasets and paths that the grant named, without derived or inherited ones.
func (s *Scope) DeclaredRoots() (datasets, paths []string) {
	return s.declaredDatasets, s.declaredPaths
}

// Union returns a scope that sees what any of scopes sees. A member's routes and user properties
// apply to that member's datasets only.
func Union(scopes ...*Scope) *Scope {
	union := &Scope{datasets: subtrees{}, byRoute: map[string]*Scope{}}
	membersByRoute := map[string][]*Scope{}
	for _, scope := range scopes {
		for _, route := range scope.routes {
			membersByRoute[route] = append(membersByRoute[route], scope.ForRoute(route))
		}
	}
	for route, members := range membersByRoute {
		union.routes = append(union.routes, route)
		union.byRoute[route] = mergeScopes(route, members)
	}
	return union
}

func mergeScopes(route string, members []*Scope) *Scope {
	if len(members) == 1 {
		return members[0]
	}
	merged := &Scope{routes: []string{route}, datasets: subtrees{}, members: members}
	var ids []string
	for _, member := range members {
		ids = append(ids, member.id)
		merged.paths = append(merged.paths, member.paths...)
		merged.datasets = append(merged.datasets, member.datasets...)
	}
	if slices.ContainsFunc(members, func(member *Scope) bool { return member.datasets == nil }) {
		merged.datasets = nil
	}
	slices.Sort(merged.paths) // clients see them, and equal IDs must give equal responses
	merged.paths = slices.Compact(merged.paths)
	slices.Sort(ids)
	merged.id = hashID(fmt.Sprintf("union%q", ids))
	return merged
}

func (s *Scope) containsDataset(name string) bool {
	return s.datasets == nil || s.datasets.contain(name)
}

// allowsProperty reports whether a user property is visible on a dataset that the scope contains,
// or on any dataset if dataset is empty.
func (s *Scope) allowsProperty(dataset, property string) bool {
	if s.members != nil {
		return slices.ContainsFunc(s.members, func(member *Scope) bool {
			return (dataset == "" || member.containsDataset(dataset)) && member.allowsProperty(dataset, property)
		})
	}
	return slices.ContainsFunc(s.propertyGlobs, func(glob string) bool {
		matched, _ := path.Match(glob, property) // parseProperty has rejected invalid patterns
		return matched
	}) && (s.parent == nil || s.parent.allowsProperty(dataset, property))
}
