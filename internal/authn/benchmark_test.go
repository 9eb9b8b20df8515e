package authn

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
)

// formatClients returns a file of clientCount entries, each with datasets, paths and expires.
func formatClients(clientCount int) string {
	var content strings.Builder
	content.WriteString("clients:\n")
	for i := range clientCount {
		name := fmt.Sprintf("tenant-%06d", i)
		content.WriteString(formatEntry(name, fmt.Sprintf(
			"    datasets: [\"tank/tenants/%s\"]\n    paths: [\"/mnt/tank/tenants/%[1]s/data\"]\n    expires: 2999-12-31\n", name)))
	}
	return content.String()
}

func BenchmarkClientsFile(b *testing.B) {
	for _, clientCount := range []int{5000, 50000} {
		content := []byte(formatClients(clientCount))
		path := filepath.Join(b.TempDir(), "clients.yaml")
		require.NoError(b, os.WriteFile(path, content, 0o600))
		file, err := Open(path, newInstance(b), zap.NewNop())
		require.NoError(b, err)
		w := file.newWatcher()
		for _, step := range []struct {
			name string
			run  func()
		}{
			{"poll", w.pollFile},
			{"reload", w.reloadFile},
			{"syntax error", func() { w.applyContent(append(content, syntaxError...), true) }},
		} {
			b.Run(fmt.Sprintf("%s/%d", step.name, clientCount), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					step.run()
				}
			})
		}
	}
}
