package jvmprof;

import io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.api.common.Attributes;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.api.trace.StatusCode;
import io.opentelemetry.context.Context;
import io.opentelemetry.instrumentation.api.internal.HttpRouteState;
import java.lang.reflect.Field;
import java.util.concurrent.TimeUnit;

/**
 * Stands in for a server span, in order to see its route.
 *
 * <p>A web framework finds the route after the request's context has been attached. The OpenTelemetry agent then renames
 * the span that its {@code HttpRouteState} holds, and tells no one. That class is internal, so a version of the agent
 * without it costs the route label and nothing else.
 */
final class RouteWatcher implements Span {
    /** This is null if the agent's class is not as expected. */
    private static volatile Field spanField = findSpanField();

    private final Span span;
    private final LabellingStorage storage;

    private RouteWatcher(Span span, LabellingStorage storage) {
        this.span = span;
        this.storage = storage;
    }

    /** The class's own setter leaves a span that is already there. */
    private static Field findSpanField() {
        try {
            Field field = HttpRouteState.class.getDeclaredField("span");
            field.setAccessible(true);
            return field;
        } catch (ReflectiveOperationException | RuntimeException | LinkageError changed) {
            giveUp(changed);
            return null;
        }
    }

    static void watch(Context context, LabellingStorage storage) {
        Field field = spanField;
        try {
            HttpRouteState state = field != null ? HttpRouteState.fromContextOrNull(context) : null;
            Span server = state == null ? null : state.getSpan();
            if (server != null && !(server instanceof RouteWatcher)) {
                field.set(state, new RouteWatcher(server, storage));
            }
        } catch (ReflectiveOperationException | RuntimeException | LinkageError changed) {
            giveUp(changed);
        }
    }

    /** Returns null unless the context is that of an HTTP request whose route is known. */
    static String routeOf(Context context) {
        try {
            HttpRouteState state = spanField != null ? HttpRouteState.fromContextOrNull(context) : null;
            return state == null ? null : state.getRoute();
        } catch (LinkageError changed) {
            giveUp(changed);
            return null;
        }
    }

    private static void giveUp(Throwable cause) {
        spanField = null;
        System.err.println("[jvmprof] samples get no route label with this version of the OpenTelemetry agent: " + cause);
    }

    /** The name is the HTTP method, a space and the route. */
    @Override
    public Span updateName(String name) {
        span.updateName(name);
        if (Span.current().getSpanContext().getTraceId().equals(getSpanContext().getTraceId())) {
            storage.relabel(name.substring(name.indexOf(' ') + 1));
        }
        return this;
    }

    @Override
    public <T> Span setAttribute(AttributeKey<T> key, T value) {
        return span.setAttribute(key, value);
    }

    @Override
    public Span addEvent(String name, Attributes attributes) {
        return span.addEvent(name, attributes);
    }

    @Override
    public Span addEvent(String name, Attributes attributes, long timestamp, TimeUnit unit) {
        return span.addEvent(name, attributes, timestamp, unit);
    }

    @Override
    public Span setStatus(StatusCode code, String description) {
        return span.setStatus(code, description);
    }

    @Override
    public Span recordException(Throwable exception, Attributes attributes) {
        return span.recordException(exception, attributes);
    }

    @Override
    public void end() {
        span.end();
    }

    @Override
    public void end(long timestamp, TimeUnit unit) {
        span.end(timestamp, unit);
    }

    @Override
    public SpanContext getSpanContext() {
        return span.getSpanContext();
    }

    @Override
    public boolean isRecording() {
        return span.isRecording();
    }
}
