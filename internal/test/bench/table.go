package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

const gainColumn, targetColumn = "Gain", "Target"

// table is a section of docs/performance.md, and the parts that measure its rows.
type table struct {
	title   string
	columns []string // after the label's
	parts   []part

	writer    io.Writer
	hasHeader bool
}

func newTable(title string, columns []string, parts ...part) *table {
	return &table{title: title, columns: columns, parts: parts, writer: os.Stdout}
}

// cells are a row's texts, by column.
type cells map[string]string

func (t *table) printRow(label string, row cells) {
	if !t.hasHeader {
		t.hasHeader = true
		fmt.Fprintf(t.writer, "\n## %s\n\n| | %s |\n|---|%s\n", t.title, strings.Join(t.columns, " | "), strings.Repeat("--:|", len(t.columns)))
	}
	texts := []string{label}
	for _, column := range t.columns {
		texts = append(texts, row[column])
	}
	fmt.Fprintf(t.writer, "| %s |\n", strings.Join(texts, " | "))
}

// withGain adds the gain, in bold if it is below minimum. A minimum of 0 means no target.
func (c cells) withGain(gain, minimum float64) cells {
	if c[gainColumn] = formatFigure(gain) + "x"; minimum > 0 {
		c[targetColumn] = formatFigure(minimum) + "x"
	}
	if gain < minimum {
		c.markMiss(gainColumn)
	}
	return c
}

// withLimit adds a target of at most limit, and puts the columns whose median is above it in bold.
func (c cells) withLimit(s samples, limit float64, columns ...string) cells {
	if c[targetColumn] = "0"; limit > 0 {
		c[targetColumn] = "≤ " + humanize.Commaf(limit)
	}
	for _, column := range columns {
		if computeMedian(s[column]) > limit {
			c.markMiss(column)
		}
	}
	return c
}

func (c cells) markMiss(column string) { c[column] = "**" + c[column] + "**" }

// formatFigure keeps three significant digits.
func formatFigure(value float64) string {
	return humanize.Commaf(must(strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)))
}

func formatCount(count int) string { return humanize.Comma(int64(count)) }
