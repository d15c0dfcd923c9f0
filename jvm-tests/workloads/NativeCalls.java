/**
 * Calls the functions of a library that it opens early or late. Arguments: the library, and {@code FUNCTION=ARGUMENT} for
 * each call. It pauses wherever an argument is {@code pause}.
 */
public final class NativeCalls {
    public static void main(String[] args) throws Exception {
        long library = 0;
        for (int i = 1; i < args.length; i++) {
            if (args[i].equals("pause")) {
                Cpu.pause("paused");
                continue;
            }
            library = library == 0 ? Plugin.open(args[0]) : library;
            String[] call = args[i].split("=");
            Cpu.report(call[0], Plugin.call(library, call[0], Long.parseLong(call[1])));
        }
    }
}
