package jvmprof;

import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.ContextStorage;
import io.opentelemetry.context.Scope;

/**
 * Keeps a thread's labels equal to its OpenTelemetry context. Every handover to a pool, a future, a coroutine or a
 * virtual thread attaches the context there, so the labels follow the work.
 */
final class LabellingStorage implements ContextStorage {
    private static final ThreadLocal<Object[]> STATES = new ThreadLocal<>();

    private final ContextStorage inner;

    LabellingStorage(ContextStorage inner) {
        this.inner = inner;
    }

    @Override
    public Context current() {
        return inner.current();
    }

    @Override
    public Context root() {
        return inner.root();
    }

    @Override
    public Scope attach(Context context) {
        Scope scope = inner.attach(context);
        if (!Agent.present || scope == Scope.noop()) {
            return scope;
        }
        RouteWatcher.watch(context, this);
        relabel(null);
        return () -> {
            scope.close();
            relabel(null);
        };
    }

    /** Labels the current thread. A {@code newRoute} is one that the context is about to get. */
    void relabel(String newRoute) {
        Context context = inner.current();
        SpanContext span = (context == null ? Span.getInvalid() : Span.fromContext(context)).getSpanContext();
        String[] pairs = LabelWriter.NO_LABELS;
        if (span.isValid()) {
            String route = newRoute != null ? newRoute : RouteWatcher.routeOf(context);
            pairs = route == null
                    ? new String[] {"trace_id", span.getTraceId(), "span_id", span.getSpanId()}
                    : new String[] {"route", route, "trace_id", span.getTraceId(), "span_id", span.getSpanId()};
        }
        LabelWriter.write(LabelWriter.stateOf(STATES), Thread.currentThread(), true, pairs);
    }
}
