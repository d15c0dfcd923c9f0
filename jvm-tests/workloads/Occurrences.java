import java.io.FileOutputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;

/** Causes known numbers of the kernel's events: 1,000 writes of 3 bytes, 200 sleeps and 16,384 page faults. */
public final class Occurrences {
    public static void main(String[] args) throws Exception {
        try (OutputStream nothing = new FileOutputStream("/dev/null")) {
            writes(nothing);
        }
        sleeps();
        // Loading the buffer's classes has faults of its own.
        ByteBuffer.allocateDirect(1);
        faults();
    }

    static void writes(OutputStream out) throws Exception {
        for (int i = 0; i < 1000; i++) {
            out.write(new byte[3]);
        }
    }

    static void sleeps() throws InterruptedException {
        for (int i = 0; i < 200; i++) {
            Thread.sleep(1);
        }
    }

    /** The JDK clears a new buffer. */
    static void faults() {
        Cpu.sink = ByteBuffer.allocateDirect(16_384 * Integer.getInteger("page", 4096)).capacity();
    }
}
