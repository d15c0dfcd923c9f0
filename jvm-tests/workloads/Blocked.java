import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;
import java.nio.channels.Pipe;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;

/** Threads that block in their first call of a native method, each named after its call. */
public final class Blocked {
    public static void main(String[] args) throws Exception {
        InetSocketAddress loopback = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
        ServerSocketChannel channel = ServerSocketChannel.open().bind(loopback);
        ServerSocket socket = new ServerSocket(0, 1, loopback.getAddress());
        DatagramChannel datagrams = DatagramChannel.open().bind(loopback);
        Pipe pipe = Pipe.open();
        Selector selector = Selector.open();
        Cpu.start("accept", channel::accept);
        Cpu.start("socket", socket::accept);
        Cpu.start("receive", () -> datagrams.receive(ByteBuffer.allocate(1)));
        Cpu.start("read", () -> pipe.source().read(ByteBuffer.allocate(1)));
        Cpu.start("select", selector::select);
        Thread.sleep(1000);
        System.exit(0);
    }
}
