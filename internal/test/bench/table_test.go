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

func TestComparisonMarksOnlyALossThatExceedsTheNoise(t *testing.T) {
	const baselineREST, baselineRPC = baselinePrefix + rest, baselinePrefix + jsonRPC
	for name, c := range map[string]struct {
		samples                     samples
		exponent                    float64
		expectedGain, expectedNoise string
	}{
		"a higher rate":         {samples{baselineRPC: {100}, jsonRPC: {200}}, higherIsBetter, "2x", "0%"},
		"a longer time":         {samples{baselineRPC: {100}, jsonRPC: {200}}, lowerIsBetter, "**0.5x**", "0%"},
		"a loss within noise":   {samples{baselineRPC: {90, 100, 110}, jsonRPC: {95}}, higherIsBetter, "0.95x", "20%"},
		"a loss beyond noise":   {samples{baselineRPC: {90, 100, 110}, jsonRPC: {80}}, higherIsBetter, "**0.8x**", "20%"},
		"a loss in one of both": {samples{baselineREST: {10}, rest: {9}, baselineRPC: {10}, jsonRPC: {20}}, higherIsBetter, "**0.9x**", "0%"},
	} {
		row := formatComparison(c.samples, c.exponent)
		if row[gainColumn] != c.expectedGain || row[noiseColumn] != c.expectedNoise {
			t.Errorf("%s: got %v, expected gain=%s noise=%s", name, row, c.expectedGain, c.expectedNoise)
		}
	}
}
