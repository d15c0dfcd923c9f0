import java.nio.file.Files;
import java.nio.file.Paths;

/** Arguments: how to load ({@code dlopen}, {@code load} or {@code load-and-delete}), library, function, ms. */
@SuppressWarnings("restricted")
public final class NativeCall {
    public static void main(String[] args) throws Exception {
        if (args[0].startsWith("load")) {
            System.load(args[1]);
        }
        long library = Plugin.open(args[1]);
        if (args[0].endsWith("delete")) {
            Files.delete(Paths.get(args[1]));
        }
        Cpu.report("total", Plugin.call(library, args[2], Cpu.millis(args[3])));
    }
}
