package jvmprof;

import io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.context.Context;
import io.opentelemetry.sdk.trace.ReadWriteSpan;
import io.opentelemetry.sdk.trace.ReadableSpan;
import io.opentelemetry.sdk.trace.SpanProcessor;

/** Reports each span that ends as a call of the operation with the span's name. */
final class OperationProcessor implements SpanProcessor {
    @Override
    public boolean isStartRequired() {
        return false;
    }

    @Override
    public void onStart(Context parent, ReadWriteSpan span) {}

    @Override
    public boolean isEndRequired() {
        return true;
    }

    @Override
    public void onEnd(ReadableSpan span) {
        if (Agent.present) {
            SpanContext ids = span.getSpanContext();
            SpanContext parent = span.getParentSpanContext();
            int kind = parent.isValid() && !parent.isRemote() ? Operations.TRACE_CHILD : Operations.TRACE_ROOT;
            long start = System.nanoTime() - Math.max(0, span.getLatencyNanos());
            Operations.end(span.getName(), kind, start, ids.getTraceId(), ids.getSpanId());
        }
    }
}
