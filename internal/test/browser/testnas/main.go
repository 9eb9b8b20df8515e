// Command testnas runs a simulated NAS for the browser tests, with fixtures that the demo does not have.
// It prints the facade's flags for that NAS on one line, and exits when its standard input closes.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

func main() {
	datasetCount := flag.Int("datasets", 0, "generate this many datasets; 0 selects the sample with edge cases")
	fanOut := flag.Int("fanout", 10, "children per generated dataset")
	flag.Parse()

	fixture := newEdgeCaseFixture()
	if *datasetCount > 0 {
		fixture = fakenas.Generate(*datasetCount, *fanOut, 1)
	}
	release, _ := fakenas.FindRelease("25.10")
	nas := fakenas.New(release, fixture, false)
	if err := nas.Start(); err != nil {
		log.Fatal(err)
	}
	defer nas.Stop()
	fmt.Printf("--truenas.url=%s --truenas.token=%s --tls.fingerprint=%s\n", nas.URL(), fakenas.Key, truenas.Fingerprint(nas.Certificate()))
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func newEdgeCaseFixture() fakenas.Fixture {
	fixture := fakenas.Sample()
	fixture.Pools[0].Unhealthy = true
	addFiles := func(pathFormat string, count int, file fakenas.File) {
		for index := range count {
			file.Path = fmt.Sprintf(pathFormat, index)
			fixture.Files = append(fixture.Files, file)
		}
	}
	addFiles("/mnt/fast/wide/Directory %04d", 3000, fakenas.File{Type: fakenas.Directory})
	addFiles("/mnt/fast/links/link%03d", 150, fakenas.File{Type: fakenas.Symlink, Target: "/mnt/fast/wide"})
	fixture.Files = append(fixture.Files, fakenas.File{Path: "/mnt/fast/large", Type: fakenas.Directory, GeneratedFileCount: 1_000_000})
	addFiles("/mnt/fast/large/subdirectory%d", 1, fakenas.File{Type: fakenas.Directory})
	addFiles("/mnt/fast/fifo/pipe%d", 1, fakenas.File{Type: fakenas.FIFO})
	addFiles("/mnt/fast/fifo/subdirectory%d", 1, fakenas.File{Type: fakenas.Directory})
	return fixture
}
