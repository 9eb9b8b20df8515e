package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
)

func readDoc(t *testing.T, file string) string {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(text)
}

// A curl example is a line "$ curl ...", and then what that prints against the demo.
var (
	curlExample = regexp.MustCompile("(?m)^\\$ (curl (?:.*\\\\\n)*.*)\n((?:[^$`].*\n)*)")
	anyCurl     = regexp.MustCompile(`(?m)^[\s$]*curl `)
)

func TestEachCurlExamplePrintsWhatTheDocsSay(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("curl is not installed")
	}
	files, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	p, ran := serve(t, nil, "demo"), 0
	for _, file := range append(files, "../../README.md") {
		text := readDoc(t, file)
		examples := curlExample.FindAllStringSubmatch(text, -1)
		require.Len(t, anyCurl.FindAllString(text, -1), len(examples), "%s has a curl line that is not written as an example", file)
		for _, example := range examples {
			require.Contains(t, example[1], "localhost:8080")
			out, err := exec.Command("sh", "-c", strings.ReplaceAll(example[1], "localhost:8080", p.addr)).Output()
			require.NoError(t, err, example[1])
			require.Equal(t, strings.TrimSpace(example[2]), strings.TrimSpace(string(out)), example[1])
			ran++
		}
	}
	require.NotZero(t, ran)
}

func TestEachSettingIsDocumented(t *testing.T) {
	page := readDoc(t, "../../docs/settings.md")
	for _, flag := range flags(&app.Settings{}) {
		require.Contains(t, page, "| `--"+flag.Names()[0]+"` |")
	}
}
