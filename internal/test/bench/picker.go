package main

import (
	"encoding/json/v2"
	"fmt"
	"slices"
)

const (
	firstPaintColumn = "First paint"
	fullListColumn   = "Full list"
	leafColumn       = "Leaf selected"
	searchColumn     = "Search"
)

func newPickerTable() *table {
	trees := slices.Concat(mediumTreeForms, largeTreeForms)
	columns := []string{firstPaintColumn, leafColumn, searchColumn, fullListColumn, gainColumn, targetColumn}
	return newTable("The dataset picker in Chromium", columns,
		listTreeParts("picker", selectByMode(trees[:1], trees, slices.Concat([]tree{mediumTree}, trees)), measurePicker)...)
}

func measurePicker(output *table, t tree) {
	nas := startNAS(t.newFixture())
	var facade *benchmarkTarget
	nas.runSetup(func() {
		facade = startTarget(jsonRPC, nas, longTTL)
		facade.requireOK(firstDataset)
	})
	measureFirstPaint(output, t, facade)
	if t.datasetCount == largeTree.datasetCount || *isSmoke {
		measureSearch(output, t, facade)
	}
}

// measureFirstPaint reports times or, where the full list is over a browser's limit for a string, bytes.
func measureFirstPaint(output *table, t tree, facade *benchmarkTarget) {
	roundCount := selectByMode(1, 3, 15)
	if t.datasetCount > mediumTree.datasetCount {
		roundCount = 0
	}
	var result struct {
		FirstPaintBytes   float64 `json:"first_paint_bytes"`
		LeafSelectedBytes float64 `json:"leaf_selected_bytes"`
		FirstPaintMs      float64 `json:"first_paint_ms"`
		FullListMs        float64 `json:"full_list_ms"`
	}
	facade.runPickerScript(&result, "paint", roundCount)
	if roundCount > 0 {
		timesMs := samples{firstPaintColumn: {result.FirstPaintMs}, fullListColumn: {result.FullListMs}}
		output.printRow(fmt.Sprintf("%v, ms", t), timesMs.formatMedians().withGain(result.FullListMs/result.FirstPaintMs, 10))
		return
	}
	sizes := samples{firstPaintColumn: {result.FirstPaintBytes / 1000}, leafColumn: {result.LeafSelectedBytes / 1000}}
	output.printRow(fmt.Sprintf("%v, kB transferred", t), sizes.formatMedians().withLimit(sizes, 100, firstPaintColumn, leafColumn))
}

func measureSearch(output *table, t tree, facade *benchmarkTarget) {
	var result struct {
		MedianMs float64 `json:"search_ms"`
		MaxMs    float64 `json:"search_max_ms"`
	}
	facade.runPickerScript(&result, "search", selectByMode(1, 8, 24))
	for _, m := range []measurement{
		{"from a search's last key to its results", samples{searchColumn: {result.MedianMs}}},
		{"the slowest search", samples{searchColumn: {result.MaxMs}}},
	} {
		output.printRow(fmt.Sprintf("%v: %s, ms", t, m.label), m.samples.formatMedians().withLimit(m.samples, 200, searchColumn))
	}
}

// runPickerScript decodes the output of measure-picker.js into result.
func (b *benchmarkTarget) runPickerScript(result any, measure string, roundCount int) {
	text := runCommand("taskset", "-c", bothCores, "node", "internal/test/browser/measure-picker.js",
		b.baseURL, "--measure="+measure, fmt.Sprint("--rounds=", roundCount))
	check(json.Unmarshal([]byte(text), result))
}
