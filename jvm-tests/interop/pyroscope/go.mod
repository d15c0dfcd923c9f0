module jvmprof/interop/pyroscope

go 1.24.0

require github.com/grafana/jfr-parser v0.13.0

require golang.org/x/text v0.22.0 // indirect
