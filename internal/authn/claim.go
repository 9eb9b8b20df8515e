package authn

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// readClaimValues returns the strings that a pattern is matched against. Its errors are sent to the
// client, so they name only the claim.
func readClaimValues(claims map[string]any, name string) ([]string, error) {
	value, parent := findClaim(claims, name)
	if value == nil {
		return nil, describeMissingClaim(claims, name)
	}
	if isEmailClaim(name) && (isEmailUnverified(claims) || isEmailUnverified(parent)) {
		return nil, fmt.Errorf("the claim %q is ignored, because email_verified is false", name)
	}
	var values []string
	switch value := value.(type) {
	case string:
		values = []string{value}
		if name == "scope" || name == "scp" { // scp is Entra ID's name
			values = strings.Split(value, " ")
		}
	case []any:
		for _, item := range value {
			if text, isString := item.(string); isString {
				values = append(values, text)
			}
		}
		if len(values) == 0 && len(value) > 0 {
			return nil, fmt.Errorf("the claim %q has another type: it is a list without strings", name)
		}
	case map[string]any:
		// {"admin": false} denies the role.
		values = slices.DeleteFunc(slices.Sorted(maps.Keys(value)), func(key string) bool {
			return value[key] == false || value[key] == nil
		})
	default:
		return nil, fmt.Errorf("the claim %q has another type: it must be a string, a list or an object", name)
	}
	values = slices.DeleteFunc(values, func(text string) bool { return text == "" })
	if len(values) == 0 {
		return nil, fmt.Errorf("the claim %q is empty", name)
	}
	return values, nil
}

// findClaim returns the member name of object, or else the value at the dotted path name, with the
// object that holds it. A key on the path may itself have dots, as in kubernetes.io.namespace; the
// longest key has precedence.
func findClaim(object map[string]any, name string) (value any, parent map[string]any) {
	if value, isPresent := object[name]; isPresent {
		return value, object
	}
	for end := strings.LastIndex(name, "."); end >= 0; end = strings.LastIndex(name[:end], ".") {
		if child, isObject := object[name[:end]].(map[string]any); isObject {
			return findClaim(child, name[end+1:])
		}
	}
	return nil, nil
}

// describeMissingClaim recognizes a distributed claim (OpenID Connect Core, section 5.6.2), and Entra
// ID's hasgroups. The endpoint in _claim_sources comes from the token, so it is never contacted.
func describeMissingClaim(claims map[string]any, name string) error {
	distributed, _ := claims["_claim_names"].(map[string]any)
	if distributed[name] != nil || name == "groups" && isTrue(claims["hasgroups"]) {
		return fmt.Errorf("the provider left the claim %q out of the token, as it does when there are too many values", name)
	}
	return fmt.Errorf("the token has no claim %q", name)
}

func isEmailClaim(name string) bool { return name == "email" || strings.HasSuffix(name, ".email") }

// isEmailUnverified matters because many providers let a user enter any address.
func isEmailUnverified(object map[string]any) bool {
	verified, isPresent := object["email_verified"]
	return isPresent && !isTrue(verified)
}

// isTrue accepts a string too, which some providers send for a boolean claim.
func isTrue(value any) bool { return value == true || value == "true" }
