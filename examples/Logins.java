import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.zip.Deflater;

/** Serves logins for a number of seconds, and leaks in the Java heap and in native memory. docs/leaks.md finds both. */
public class Logins {
    private static final Map<Integer, Session> SESSIONS = new HashMap<>();

    static class Session {
        final List<String> history = new ArrayList<>();
        final byte[] avatar;
        final String country;
        Deflater deflater;

        Session(int user) {
            avatar = new byte[2000];
            country = ("country-" + user % 5).toUpperCase();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        long end = System.nanoTime() + Integer.parseInt(args[0]) * 1_000_000_000L;
        for (int user = 0; System.nanoTime() < end && user < 100_000; user++) {
            logIn(user);
            if (user % 10 == 0) {
                Thread.sleep(2);
            }
        }
        Thread.sleep(Math.max(0, end - System.nanoTime()) / 1_000_000);
    }

    /** Nobody ever logs out, so the session stays and its deflater is never ended. */
    private static void logIn(int user) {
        Session session = new Session(user);
        if (user % 100 == 0) {
            session.deflater = new Deflater();
        }
        SESSIONS.put(user, session);
    }
}
