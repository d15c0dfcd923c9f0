import java.io.FileInputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;

/** Spends half of its time in the kernel and half in Java. */
public final class Syscalls {
    private static final long HALF = 400 * Cpu.MILLISECOND;

    public static void main(String[] args) throws Exception {
        ByteBuffer buffer = ByteBuffer.allocateDirect(1 << 20);
        try (FileInputStream zeros = new FileInputStream("/dev/zero")) {
            Cpu.report("readZeros", Cpu.repeat(HALF, () -> readZeros(zeros.getChannel(), buffer)));
        }
        Cpu.report("compute", compute());
    }

    static void readZeros(FileChannel zeros, ByteBuffer buffer) throws Exception {
        zeros.read(buffer.duplicate());
    }

    static long compute() {
        return Cpu.burn(HALF);
    }
}
