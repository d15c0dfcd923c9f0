// An OpenTelemetry Collector with the OTLP receiver, and an exporter that prints each sample as a collapsed stack
// under its resource's and its own attributes.
package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/yamlprovider"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/xexporter"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/service/telemetry"
)

type printer struct {
	component.StartFunc
	component.ShutdownFunc
	xconsumer.Profiles
}

func printProfiles(_ context.Context, data pprofile.Profiles) error {
	for _, resource := range data.ResourceProfiles().All() {
		var source []string
		for key, value := range resource.Resource().Attributes().All() {
			source = append(source, key+"="+value.AsString())
		}
		for _, scope := range resource.ScopeProfiles().All() {
			for _, profile := range scope.Profiles().All() {
				for _, sample := range profile.Samples().All() {
					frames := slices.Concat(source, describe(data.Dictionary(), sample))
					fmt.Println(strings.Join(frames, ";"), sample.Values().At(0))
				}
			}
		}
	}
	return nil
}

func describe(tables pprofile.ProfilesDictionary, sample pprofile.Sample) []string {
	var frames []string
	for _, location := range tables.StackTable().At(int(sample.StackIndex())).LocationIndices().All() {
		function := tables.LocationTable().At(int(location)).Lines().At(0).FunctionIndex()
		frames = append(frames, tables.StringTable().At(int(tables.FunctionTable().At(int(function)).NameStrindex())))
	}
	for _, index := range sample.AttributeIndices().All() {
		attribute := tables.AttributeTable().At(int(index))
		frames = append(frames, tables.StringTable().At(int(attribute.KeyStrindex()))+"="+attribute.Value().AsString())
	}
	slices.Reverse(frames)
	return frames
}

func newPrinter(context.Context, exporter.Settings, component.Config) (xexporter.Profiles, error) {
	profiles, err := xconsumer.NewProfiles(printProfiles)
	return printer{Profiles: profiles}, err
}

func factories() (all otelcol.Factories, err error) {
	noConfig := func() component.Config { return &struct{}{} }
	all.Telemetry = telemetry.NewFactory(noConfig)
	if all.Receivers, err = otelcol.MakeFactoryMap(otlpreceiver.NewFactory()); err != nil {
		return all, err
	}
	all.Exporters, err = otelcol.MakeFactoryMap[exporter.Factory](xexporter.NewFactory(component.MustNewType("print"),
		noConfig, xexporter.WithProfiles(newPrinter, component.StabilityLevelDevelopment)))
	return all, err
}

func main() {
	settings := otelcol.CollectorSettings{BuildInfo: component.NewDefaultBuildInfo(), Factories: factories}
	settings.ConfigProviderSettings.ResolverSettings.ProviderFactories = []confmap.ProviderFactory{yamlprovider.NewFactory()}
	settings.ConfigProviderSettings.ResolverSettings.DefaultScheme = "yaml"
	if err := otelcol.NewCommand(settings).Execute(); err != nil {
		log.Fatal(err)
	}
}
