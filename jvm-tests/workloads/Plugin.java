/** Loads libraries behind the JVM's back, and calls their functions of the form {@code long f(long)}. */
@SuppressWarnings("restricted")
public final class Plugin {
    static {
        System.load(System.getProperty("plugin"));
    }

    private Plugin() {}

    static native long open(String path);

    static native long call(long library, String function, long argument);

    static native void close(long library);
}
