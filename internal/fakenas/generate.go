package fakenas

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Generate returns one pool of datasetCount datasets with varied values, each with up to fanOut children.
func Generate(datasetCount, fanOut int, seed uint64) Fixture {
	random := rand.New(rand.NewPCG(seed, 0))
	words := strings.Fields("apps backup build cache home logs mail media photos projects scratch share users vms web")
	datasets := make([]Dataset, datasetCount)
	for i := range datasets {
		d := Dataset{Name: "tank", Used: random.Int64N(gib<<random.IntN(11)) &^ 4095, Snapshots: random.IntN(60)}
		if i > 0 {
			parent := datasets[(i-1)/fanOut]
			d.Name = fmt.Sprintf("%s/%s%d", parent.Name, words[random.IntN(len(words))], i)
			d.EncryptionRoot, d.ReadOnly = parent.EncryptionRoot, random.IntN(12) == 0
			d.Volume = i*fanOut+1 >= datasetCount && random.IntN(8) == 0
			d.Compression = []string{"", "", "", "zstd", "off"}[random.IntN(5)]
			if random.IntN(15) == 0 {
				d.EncryptionRoot = d.Name
			}
			if random.IntN(4) == 0 {
				quota := d.Used + random.Int64N(tib)&^4095 + 4096
				d.Quota = choose(d.Volume, 0, quota)
			}
			if random.IntN(3) == 0 {
				d.UserProperties = map[string]string{"comments": fmt.Sprint("ticket ", random.IntN(100000)), "managedby": "csi"}
			}
		}
		datasets[i] = d
	}
	// Used and Quota so far exclude descendants. Children have higher indexes, so one backward pass adds them.
	for i := datasetCount - 1; i > 0; i-- {
		parent := &datasets[(i-1)/fanOut]
		if parent.Used += datasets[i].Used; parent.Quota > 0 {
			parent.Quota += datasets[i].Used
		}
	}
	pool := Pool{Name: "tank", Status: "ONLINE", Size: 200 * tib}
	if datasetCount > 0 {
		pool.Allocated = datasets[0].Used
		pool.Size += pool.Allocated
	}
	fixture := Fixture{Pools: []Pool{pool}, Datasets: datasets}
	fixture.deriveSpace()
	return fixture
}
