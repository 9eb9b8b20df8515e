package main

import (
	"slices"
	"testing"
)

func TestPercentileUsesNearestRank(t *testing.T) {
	values := []float64{20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1}
	for percent, expected := range map[int]float64{1: 1, 50: 10, 95: 19, 96: 20, 100: 20} {
		if actual := computePercentile(values, percent); actual != expected {
			t.Errorf("percent=%d: got %v, expected %v", percent, actual, expected)
		}
	}
}

func TestEachRoundStartsWithAnotherTarget(t *testing.T) {
	var order []string
	s := interleaveRounds([]*benchmarkTarget{{name: "a"}, {name: "b"}}, 2, func(b *benchmarkTarget, round int) float64 {
		order = append(order, b.name)
		return float64(round)
	})
	if !slices.Equal(order, []string{"a", "b", "b", "a"}) || !slices.Equal(s["a"], []float64{0, 1}) {
		t.Errorf("order=%v samples=%v", order, s)
	}
}

func TestPanicInTaskFailsThePart(t *testing.T) {
	err := capturePanic(func() { runConcurrently([]string{"cause"}, func(_ int, item string) { panic(item) }) })
	if err == nil || err.Error() != "cause" {
		t.Errorf("got %v, expected the task's panic", err)
	}
}
