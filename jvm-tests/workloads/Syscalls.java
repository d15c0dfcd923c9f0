import java.io.FileInputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;

/** Spends half of its time in the kernel and half in Java. An argument gives the milliseconds of each half. */
public final class Syscalls {
    public static void main(String[] args) throws Exception {
        long half = Cpu.millis(args.length > 0 ? args[0] : "400");
        ByteBuffer buffer = ByteBuffer.allocateDirect(1 << 20);
        try (FileInputStream zeros = new FileInputStream("/dev/zero")) {
            Cpu.report("readZeros", Cpu.repeat(half, () -> readZeros(zeros.getChannel(), buffer)));
        }
        Cpu.report("compute", compute(half));
    }

    static void readZeros(FileChannel zeros, ByteBuffer buffer) throws Exception {
        zeros.read(buffer.duplicate());
    }

    static long compute(long half) {
        return Cpu.burn(half);
    }
}
