// Reads an OTLP profile with OpenTelemetry's own definitions, checks its tables, and prints it as collapsed stacks
// under their label.
package main

import (
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	profiles "go.opentelemetry.io/proto/otlp/profiles/v1development"
	"google.golang.org/protobuf/proto"
)

func main() {
	bytes, err := os.ReadFile(os.Args[1])
	require(err == nil, err)
	var data profiles.ProfilesData
	err = proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(bytes, &data)
	require(err == nil, err)
	require(proto.Size(&data) == len(bytes), "it has fields that the definitions lack")

	tables := data.Dictionary
	require(tables.StringTable[0] == "", "the first string is not empty")
	for _, first := range []proto.Message{tables.MappingTable[0], tables.LocationTable[0], tables.FunctionTable[0],
		tables.AttributeTable[0], tables.StackTable[0]} {
		require(proto.Size(first) == 0, "a table does not start with its zero value")
	}
	link := tables.LinkTable[0]
	require(slices.Equal(link.TraceId, make([]byte, 16)) && slices.Equal(link.SpanId, make([]byte, 8)),
		"the first link lacks its zeroed ids")
	profile := data.ResourceProfiles[0].ScopeProfiles[0].Profiles[0]
	kind := tables.StringTable[profile.SampleType.TypeStrindex] + " " + tables.StringTable[profile.SampleType.UnitStrindex]
	require(kind == "cpu nanoseconds", kind)
	require(profile.TimeUnixNano > 0 && profile.DurationNano > 0 && profile.Period > 0, "a time is missing")
	for _, sample := range profile.Samples {
		var frames []string
		for _, location := range tables.StackTable[sample.StackIndex].LocationIndices {
			line := tables.LocationTable[location].Lines[0]
			frame := tables.StringTable[tables.FunctionTable[line.FunctionIndex].NameStrindex]
			if line.Line > 0 {
				frame += fmt.Sprint(":", line.Line)
			}
			frames = append(frames, frame)
		}
		group := "[no endpoint]"
		for _, index := range sample.AttributeIndices {
			attribute := tables.AttributeTable[index]
			group = "[" + tables.StringTable[attribute.KeyStrindex] + "=" + attribute.Value.GetStringValue() + "]"
		}
		if frames[0] != "[dropped]" {
			frames = append(frames, group)
		}
		slices.Reverse(frames)
		fmt.Println(strings.Join(frames, ";"), sample.Values[0])
	}
}

func require(holds bool, problem any) {
	if !holds {
		log.Fatal(problem)
	}
}
