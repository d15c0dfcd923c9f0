// Prints the samples of a recording as Pyroscope's parser sees them: in all, in the hot method and on
// the hot thread. Its argument is the folder that Workload.java ran in.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/grafana/jfr-parser/parser"
)

func main() {
	hotMethod, hotThread := string(read("hot-method")), string(read("hot-thread"))
	p := parser.NewParser(read("out.jfr"), parser.Options{})
	var total, inMethod, onThread int
	event := ""
	for {
		kind, err := p.ParseEvent()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			log.Fatal(err)
		}
		switch kind {
		case p.TypeMap.T_ACTIVE_SETTING:
			if p.ActiveSetting.Name == "event" {
				event = p.ActiveSetting.Value
			}
		case p.TypeMap.T_EXECUTION_SAMPLE:
			// Pyroscope needs both to file a sample under the right profile.
			require(event != "", "the setting `event`, ahead of the samples,")
			require(p.GetThreadState(p.ExecutionSample.State) != nil, "a thread state")
			total++
			if hasMethod(p, hotMethod) {
				inMethod++
			}
			if threadName(p) == hotThread {
				onThread++
			}
		}
	}
	fmt.Println(total, inMethod, onThread)
}

// hasMethod resolves every frame of the current sample.
func hasMethod(p *parser.Parser, name string) (found bool) {
	stack := p.GetStacktrace(p.ExecutionSample.StackTrace)
	require(stack != nil, "a stack trace")
	for _, frame := range stack.Frames {
		method := p.GetMethod(frame.Method)
		require(method != nil, "a method")
		class := p.GetClass(method.Type)
		require(class != nil, "a class")
		require(p.GetSymbol(method.Name) != nil && p.GetSymbol(class.Name) != nil, "a symbol")
		found = found || p.GetSymbolString(method.Name) == name
	}
	return found
}

func threadName(p *parser.Parser) string {
	index, known := p.Threads.IDMap[p.ExecutionSample.SampledThread]
	require(known, "a thread")
	return p.Threads.Thread[index].JavaName
}

func require(present bool, what string) {
	if !present {
		log.Fatal(what, " is missing")
	}
}

func read(name string) []byte {
	data, err := os.ReadFile(filepath.Join(os.Args[1], name))
	if err != nil {
		log.Fatal(err)
	}
	return data
}
