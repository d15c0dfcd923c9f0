package jvmprof;

import io.opentelemetry.context.ContextStorage;
import io.opentelemetry.sdk.autoconfigure.spi.AutoConfigurationCustomizer;
import io.opentelemetry.sdk.autoconfigure.spi.AutoConfigurationCustomizerProvider;

/** The extension for the OpenTelemetry Java agent. It labels samples with their trace, and makes spans operations. */
public final class OpenTelemetryExtension implements AutoConfigurationCustomizerProvider {
    /** The OpenTelemetry agent calls this. */
    public OpenTelemetryExtension() {}

    @Override
    public void customize(AutoConfigurationCustomizer configuration) {
        ContextStorage.addWrapper(LabellingStorage::new);
        configuration.addTracerProviderCustomizer(
                (provider, properties) -> provider.addSpanProcessor(new OperationProcessor()));
    }
}
