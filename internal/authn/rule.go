package authn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/truenas-facade/truenas-facade/internal/policy"
)

// oidcRule maps the claims of a verified token to scopes.
type oidcRule struct {
	name            string // of the entry
	issuer          issuerConfig
	audience, claim string
	pattern         *pattern
	grant           policy.Grant        // with placeholders
	templates       map[string]*pattern // by item of grant.Datasets and grant.Paths
	instance        *policy.Scope
	literalScope    *policy.Scope // of the components above the placeholders, which must exist
}

// parseOIDCRule parses the value of an entry's oidc key.
func parseOIDCRule(node *yaml.Node, entry Entry, instance *policy.Scope, directory string) (*oidcRule, error) {
	rule := &oidcRule{name: entry.Name, grant: entry.Grant, instance: instance}
	var issuerURL, discoveryURL, caFile, patternText string
	targets := map[string]any{
		"issuer": &issuerURL, "audience": &rule.audience, "claim": &rule.claim, "pattern": &patternText,
		"discovery_url": &discoveryURL, "ca_file": &caFile,
	}
	if err := cmp.Or(decodeMapping(node, targets)...); err != nil {
		return nil, err
	}
	for _, key := range []string{"issuer", "audience", "claim", "pattern", "discovery_url", "ca_file"} {
		text := targets[key].(*string)
		isOmitted := *text == "" && (key == "discovery_url" || key == "ca_file")
		if strings.TrimSpace(*text) == "" && !isOmitted {
			return nil, addLine(node, fmt.Errorf("oidc needs a value for %s", key))
		}
		if key == "pattern" {
			*text = strings.Trim(*text, "\r\n") // "admins " and "admins" are different groups
		} else {
			*text = strings.TrimSpace(*text)
		}
	}
	var err error
	if rule.issuer, err = parseIssuerConfig(issuerURL, discoveryURL, caFile, directory); err != nil {
		return nil, addLine(node, err)
	}
	return rule, addLine(node, rule.parsePatterns(patternText))
}

func (r *oidcRule) parsePatterns(patternText string) (err error) {
	if r.pattern, err = parsePattern(patternText, isEmailClaim(r.claim) || r.claim == "upn"); err != nil {
		return fmt.Errorf("pattern %w", err)
	}
	if len(sortDistinct(r.pattern.placeholders)) < len(r.pattern.placeholders) {
		return fmt.Errorf("pattern %q repeats a placeholder", patternText)
	}
	r.templates = map[string]*pattern{}
	for _, item := range slices.Concat(r.grant.Datasets, r.grant.Paths) {
		if r.templates[item], err = parsePattern(item, false); err != nil {
			return err
		}
		for _, placeholder := range r.templates[item].placeholders {
			if !slices.Contains(r.pattern.placeholders, placeholder) {
				return fmt.Errorf("%q has the placeholder %s, which pattern %q lacks", item, placeholder, patternText)
			}
		}
	}
	if slices.ContainsFunc(r.grant.UserProperties, placeholderSyntax.MatchString) {
		return errors.New("user_properties cannot have placeholders; only datasets and paths can")
	}
	if _, err = r.instance.Intersect(r.grant); err != nil { // validates the text around the placeholders
		return err
	}
	r.literalScope, err = r.instance.Intersect(policy.Grant{Datasets: listLiteralRoots(r.grant.Datasets), Paths: listLiteralRoots(r.grant.Paths)})
	return err
}

// listLiteralRoots cuts each item before its first component with a placeholder.
func listLiteralRoots(items []string) (roots []string) {
	for _, item := range items {
		if prefix, _, hasPlaceholder := strings.Cut(item, "{"); hasPlaceholder {
			item = prefix[:max(0, strings.LastIndex(prefix, "/"))]
		}
		if strings.TrimSpace(item) != "" {
			roots = append(roots, item)
		}
	}
	return roots
}

// matchClaims returns a scope for each value of the rule's claim that matches its pattern, or else
// an error that is safe to send to the client.
func (r *oidcRule) matchClaims(claims map[string]any) (scopes []*policy.Scope, err error) {
	values, err := readClaimValues(claims, r.claim)
	if err != nil {
		return nil, err
	}
	for _, value := range values {
		if scope := r.buildScope(value); scope != nil {
			scopes = append(scopes, scope)
		}
	}
	if len(scopes) == 0 {
		return nil, fmt.Errorf("no value of the claim %q matches a pattern", r.claim)
	}
	return scopes, nil
}

// buildScope returns nil if value does not match, or if it gives an invalid dataset name or path.
func (r *oidcRule) buildScope(value string) *policy.Scope {
	components, ok := r.pattern.matchValue(value)
	if !ok {
		return nil
	}
	grant := r.grant
	grant.Datasets, grant.Paths = slices.Clone(grant.Datasets), slices.Clone(grant.Paths) // nil stays nil
	for _, items := range [][]string{grant.Datasets, grant.Paths} {
		for i, item := range items {
			if items[i], ok = r.templates[item].expandPlaceholders(components); !ok {
				return nil
			}
		}
	}
	scope, _ := r.instance.Intersect(grant)
	return scope
}
