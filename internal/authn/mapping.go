package authn

import (
	"errors"
	"fmt"

	"go.yaml.in/yaml/v4"
)

var errUnknownKey = errors.New("unknown key")

// addLine prefixes err, if any, with the line number of node.
func addLine(node *yaml.Node, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("line %d: %w", node.Line, err)
}

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// decodeMapping decodes each member into its target, and returns an error for each unknown,
// repeated or invalid one. It works on nodes so that errors have a line number, and so that a key
// without a value counts as given.
func decodeMapping(node *yaml.Node, targets map[string]any) (errs []error) {
	node = resolveAlias(node)
	if node.Kind != yaml.MappingNode && (!isNull(node) || len(node.Content) > 0) {
		return []error{addLine(node, errors.New("expected keys with values"))}
	}
	seen := map[string]bool{}
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		var err error
		if target, known := targets[key.Value]; !known {
			err = addLine(key, fmt.Errorf("%w %q", errUnknownKey, key.Value))
		} else if seen[key.Value] {
			err = addLine(key, fmt.Errorf("key %q is given twice", key.Value))
		} else {
			err = decodeValue(key, value, target)
		}
		if seen[key.Value] = true; err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

func decodeValue(key, value *yaml.Node, target any) error {
	if value.Decode(target) != nil { // its error names Go types, and may quote part of a token
		return addLine(value, fmt.Errorf("%s must be %s", key.Value, describeType(target)))
	}
	// A list whose items are all commented out is null, and must not mean "all".
	if list, ok := target.(*[]string); ok && *list == nil {
		*list = []string{}
	}
	// An expiry that a template left empty must not mean "never".
	if text, ok := target.(*string); ok && *text == "" {
		return addLine(key, fmt.Errorf("key %q has no value", key.Value))
	}
	return nil
}

func describeType(target any) string {
	switch target.(type) {
	case *int:
		return "a number"
	case *string:
		return "a single value"
	default:
		return "a list of names, such as [a, b]"
	}
}
