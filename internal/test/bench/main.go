// Command bench measures the facade, nginx, Varnish and a bare chi handler in front of the simulated
// NAS, and prints the Markdown tables of docs/performance.md, which explains the method.
//
// Run it from the repository's root. It needs Linux, two cores, nginx, varnishd, wrk, curl, taskset,
// and what the browser tests need. All traffic is on loopback.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"
)

var (
	onlyPattern    = flag.String("only", "", "run only the parts whose name, such as hits/2000 or memory/flood, matches this regular expression")
	isFull         = flag.Bool("full", false, "add wide and deep trees and more rounds, and run every timer in real time")
	isSmoke        = flag.Bool("smoke", false, "run every scenario once on tiny inputs; the figures mean nothing")
	baselineBinary = flag.String("baseline", "", "another build of the facade, to compare this one with")

	scratchDirectory, facadeBinary string
)

// selectByMode returns the value for -smoke, the default run or -full.
func selectByMode[T any](smoke, standard, full T) T {
	switch {
	case *isSmoke:
		return smoke
	case *isFull:
		return full
	default:
		return standard
	}
}

func getRoundCount() int { return selectByMode(1, 5, 15) }

// part is the unit of -only. It starts its own processes, and prints rows of one table.
type part struct {
	name    string
	measure func(*table)
}

func listTables() []*table {
	return []*table{
		newChangesTable(), newTypicalTable(), newHitsTable(), newMissesTable(), newRoutesTable(), newPickerTable(),
		newScrapesTable(), newSocketsTable(), newFairnessTable(), newMemoryTable(), newSymlinkTable(), newBaselineTable(),
	}
}

func main() {
	flag.Parse()
	if flag.Arg(0) == bareCommand {
		log.Fatal(serveBare(flag.Arg(1), flag.Arg(2)))
	}
	pattern, err := regexp.Compile(*onlyPattern)
	if err != nil {
		log.Fatalf("-only: %v", err)
	}
	var allNames []string
	for _, t := range listTables() {
		for _, p := range t.parts {
			allNames = append(allNames, p.name)
		}
	}
	if !slices.ContainsFunc(allNames, pattern.MatchString) {
		log.Fatalf("-only=%q matches none of %v", *onlyPattern, allNames)
	}
	if failedNames := runParts(pattern); len(failedNames) > 0 {
		log.Fatalf("failed parts: %v", failedNames)
	}
}

func runParts(pattern *regexp.Regexp) (failedNames []string) {
	scratchDirectory = must(os.MkdirTemp("", "facade-bench"))
	defer cleanUp()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cleanUp()
		os.Exit(1)
	}()
	check(os.Chmod(scratchDirectory, 0o755)) // the peers drop their privileges
	facadeBinary = filepath.Join(scratchDirectory, "truenas-facade")
	runCommand("go", "build", "-o", facadeBinary, "github.com/truenas-facade/truenas-facade/cmd/truenas-facade")
	runCommand("taskset", "-a", "-p", "-c", clientCore, strconv.Itoa(os.Getpid()))

	for _, t := range listTables() {
		for _, p := range t.parts {
			if !pattern.MatchString(p.name) {
				continue
			}
			startTime := time.Now()
			if err := capturePanic(func() { p.measure(t) }); err != nil {
				log.Printf("%s: %v", p.name, err)
				failedNames = append(failedNames, p.name)
			}
			stopAll()
			log.Printf("%s took %s", p.name, time.Since(startTime).Round(time.Second))
		}
	}
	return failedNames
}

func cleanUp() {
	stopAll()
	check(os.RemoveAll(scratchDirectory))
}

// check fails the running part if err is not nil.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func capturePanic(run func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%v", value)
		}
	}()
	run()
	return nil
}
