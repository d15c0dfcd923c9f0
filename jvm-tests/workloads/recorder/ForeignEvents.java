import java.nio.file.Paths;
import jdk.jfr.Event;
import jdk.jfr.Name;
import jdk.jfr.Recording;
import jdk.jfr.Timespan;

/** Writes out.jfr with a known number of events that are shaped like those of other recorders. Run from source. */
public class ForeignEvents {
    @Name("datadog.DatadogProfilerConfig")
    static class Config extends Event {
        @Timespan(Timespan.MILLISECONDS) long cpuInterval = 7;
        @Timespan(Timespan.MILLISECONDS) long wallInterval = 30;
    }

    @Name("datadog.ExecutionSample")
    static class CpuSample extends Event {
        long weight = 2;
    }

    @Name("datadog.MethodSample")
    static class WallSample extends Event {
        String state = "PARKED";
        long weight = 3;
    }

    @Name("datadog.ObjectSample")
    static class ObjectSample extends Event {
        Class<?> objectClass = String.class;
        long size = 100;
        float weight = 2.5f;
    }

    @Name("jdk.CPUTimeSample")
    static class CpuTimeSample extends Event {
        @Timespan(Timespan.MILLISECONDS) long samplingPeriod = 4;
    }

    @Name("jdk.CPUTimeSamplesLost")
    static class Lost extends Event {
        int lostSamples = 5;
    }

    @Name("com.acme.Checkout")
    static class Checkout extends Event {}

    static void emit(String what) {
        switch (what) {
            case "datadog":
                new Config().commit();
                new CpuSample().commit();
                new WallSample().commit();
                new ObjectSample().commit();
                break;
            case "lost":
                new CpuTimeSample().commit();
                new Lost().commit();
                break;
            default:
                new Checkout().commit();
        }
    }

    public static void main(String[] args) throws Exception {
        try (Recording recording = new Recording()) {
            recording.start();
            for (int i = 0; i < 100; i++) emit(args[0]);
            recording.stop();
            recording.dump(Paths.get("out.jfr"));
        }
    }
}
