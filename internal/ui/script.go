package ui

import (
	"fmt"
	"regexp"
)

// moduleSyntax matches import declarations, export keywords, and the JSDoc blocks that only tsc needs.
var moduleSyntax = regexp.MustCompile(`(?ms)^import .*?;\r?\n|^export |^ */\*\*.*?\*/`)

func buildPickerScript() []byte {
	return joinModules(fmt.Sprintf("const styleText = %q;\n", mustReadAsset("picker/picker.css")),
		"picker/dom.js", "picker/errors.js", "picker/client.js", "picker/pools.js", "picker/matching.js",
		"picker/dataset-source.js", "picker/mounts.js", "picker/path-source.js", "picker/selection.js",
		"picker/tree-node.js", "picker/rows.js", "picker/tree-view.js",
		"picker/filter-controller.js", "picker/tree-controller.js",
		"picker/panel.js", "picker/attributes.js", "picker/form-control.js", "picker/element.js")
}

func buildPageScript() []byte {
	return joinModules("",
		"picker/dom.js", "picker/errors.js", "picker/client.js", "picker/pools.js", "page/pool-list.js", "page/main.js")
}

// joinModules concatenates ES modules, given in dependency order, into one classic script. They share one
// strict-mode block: it defines no global, and a name that two modules declare is a syntax error.
// A module may use only named imports without "as", and "export" before a declaration.
func joinModules(prelude string, names ...string) []byte {
	script := []byte("\"use strict\";\n{\n" + prelude)
	for _, name := range names {
		script = append(script, moduleSyntax.ReplaceAll(mustReadAsset(name), nil)...)
	}
	return append(script, "}\n"...)
}
