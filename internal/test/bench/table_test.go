package main

import (
	"slices"
	"strings"
	"testing"
)

func TestTablePrintsMediansAndMarksMisses(t *testing.T) {
	var text strings.Builder
	output := newTable("Title", append(slices.Clone(peersAndFacades), gainColumn, targetColumn))
	output.writer = &text
	s := samples{nginx: {1000, 9, 12345}, varnish: {4000}, rest: {20}, jsonRPC: {10.04}}
	output.printRow("time", s.formatMedians().withGain(s.computeCostGain(peers...), 50))
	output.printRow("rate", s.formatMedians().withGain(s.computeRateGain(peers...), 0.9))
	output.printRow("limit", s.formatMedians().withLimit(s, 12, facades...))
	expected := `
## Title

| | nginx | Varnish | REST | JSON-RPC | Gain | Target |
|---|--:|--:|--:|--:|--:|--:|
| time | 1,000 | 4,000 | 20 | 10 | 50x | 50x |
| rate | 1,000 | 4,000 | 20 | 10 | **0.00251x** | 0.9x |
| limit | 1,000 | 4,000 | **20** | 10 |  | ≤ 12 |
`
	if text.String() != expected {
		t.Errorf("got %s\nexpected %s", &text, expected)
	}
}
