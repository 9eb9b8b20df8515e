// Command testnas runs a simulated NAS for the browser tests, with fixtures that the demo does not have.
// It prints the facade's flags for that NAS on one line, and exits when its standard input closes.
// Each line of standard input is a command, which it confirms with "done": hang or stop.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

func main() {
	datasetCount := flag.Int("datasets", 0, "generate this many datasets; 0 selects the sample with edge cases")
	fanOut := flag.Int("fanout", 10, "children per generated dataset")
	releaseName := flag.String("release", "25.10", "the TrueNAS release")
	flag.Parse()

	fixture := newEdgeCaseFixture()
	if *datasetCount > 0 {
		fixture = fakenas.Generate(*datasetCount, *fanOut, 1)
	}
	release, _ := fakenas.FindRelease(*releaseName)
	nas := fakenas.New(release, fixture, false)
	if err := nas.Start(); err != nil {
		log.Fatal(err)
	}
	defer nas.Stop()
	fmt.Printf("--truenas.url=%s --truenas.token=%s --tls.fingerprint=%s\n", nas.URL(), fakenas.Key, truenas.Fingerprint(nas.Certificate()))
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		runCommand(nas, lines.Text())
		fmt.Println("done")
	}
}

func runCommand(nas *fakenas.NAS, command string) {
	switch command {
	case "hang":
		nas.Change(func(state *fakenas.State) { state.Fault = fakenas.Hang })
	case "stop":
		nas.Stop()
	default:
		log.Fatalf("unknown command %q", command)
	}
}

func newEdgeCaseFixture() fakenas.Fixture {
	fixture := fakenas.Sample()
	fixture.Pools[0].Unhealthy = true
	fixture.Datasets = append(fixture.Datasets,
		fakenas.Dataset{Name: "tank/media/music/inbox"}, // writable, below a read-only dataset
		fakenas.Dataset{Name: "tank/media/films "},      // differs from its sibling by the trailing space
		fakenas.Dataset{Name: "fast/media-cache"},       // sorts before tank/media
		fakenas.Dataset{Name: "tank/relocated", Mountpoint: "/mnt/elsewhere"},
	)
	addFiles := func(pathFormat string, count int, file fakenas.File) {
		for index := range count {
			file.Path = fmt.Sprintf(pathFormat, index)
			fixture.Files = append(fixture.Files, file)
		}
	}
	addFiles("/mnt/fast/wide/Directory %04d", 3000, fakenas.File{Type: fakenas.Directory})
	addFiles("/mnt/fast/numbers/%d", 3000, fakenas.File{Type: fakenas.Directory})
	addFiles("/mnt/fast/long/"+strings.Repeat("component/", 17)+"last%d", 1, fakenas.File{Type: fakenas.Directory})
	addFiles("/mnt/tank/media/music/album%d", 1, fakenas.File{Type: fakenas.Directory})
	addFiles("/mnt/tank/media/music/inbox/new%d", 1, fakenas.File{Type: fakenas.Directory})
	fixture.Files = append(fixture.Files, fakenas.File{Path: "/mnt/fast/large", Type: fakenas.Directory, GeneratedFileCount: 1_000_000})
	addFiles("/mnt/fast/large/subdirectory%d", 1, fakenas.File{Type: fakenas.Directory})
	addFiles("/mnt/fast/fifo/pipe%d", 1, fakenas.File{Type: fakenas.FIFO})
	addFiles("/mnt/fast/fifo/subdirectory%d", 1, fakenas.File{Type: fakenas.Directory})
	return fixture
}
