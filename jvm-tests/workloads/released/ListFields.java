import java.io.IOException;
import java.nio.file.Paths;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import jdk.jfr.EventType;
import jdk.jfr.ValueDescriptor;
import jdk.jfr.consumer.RecordingFile;

/** Prints "type field fieldType" for each field of a recording's event types, and of the types that they refer to. */
public final class ListFields {
    private static final Set<String> LISTED = new HashSet<>();

    public static void main(String[] args) throws IOException {
        try (RecordingFile file = new RecordingFile(Paths.get(args[0]))) {
            for (EventType type : file.readEventTypes()) {
                list(type.getName(), type.getFields());
            }
        }
    }

    private static void list(String type, List<ValueDescriptor> fields) {
        if (LISTED.add(type)) {
            for (ValueDescriptor field : fields) {
                System.out.println(type + " " + field.getName() + " " + field.getTypeName() + (field.isArray() ? "[]" : ""));
                list(field.getTypeName(), field.getFields());
            }
        }
    }
}
