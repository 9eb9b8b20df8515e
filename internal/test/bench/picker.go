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
)

func newPickerTable() *table {
	trees := slices.Concat(mediumTreeForms, largeTreeForms)
	return newTable("The dataset picker in Chromium", []string{firstPaintColumn, leafColumn, fullListColumn, gainColumn, targetColumn},
		listTreeParts("picker", selectByMode(trees[:1], trees, slices.Concat([]tree{mediumTree}, trees)), measurePicker)...)
}

// measurePicker reports times or, where the full list is over a browser's limit for a string, bytes.
func measurePicker(output *table, t tree) {
	nas := startNAS(t.newFixture())
	var facade *benchmarkTarget
	nas.runSetup(func() {
		facade = startTarget(jsonRPC, nas, longTTL)
		facade.requireOK(firstDataset)
	})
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
	check(json.Unmarshal([]byte(runCommand("taskset", "-c", bothCores, "node", "internal/test/browser/measure-picker.js", facade.baseURL, fmt.Sprint("--rounds=", roundCount))), &result))
	if roundCount > 0 {
		timesMs := samples{firstPaintColumn: {result.FirstPaintMs}, fullListColumn: {result.FullListMs}}
		output.printRow(fmt.Sprintf("%v, ms", t), timesMs.formatMedians().withGain(result.FullListMs/result.FirstPaintMs, 10))
		return
	}
	sizes := samples{firstPaintColumn: {result.FirstPaintBytes / 1000}, leafColumn: {result.LeafSelectedBytes / 1000}}
	output.printRow(fmt.Sprintf("%v, kB transferred", t), sizes.formatMedians().withLimit(sizes, 100, firstPaintColumn, leafColumn))
}
