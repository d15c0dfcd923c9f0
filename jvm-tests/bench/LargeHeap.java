import com.sun.management.HotSpotDiagnosticMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

/** Usage: LargeHeap sessions|chain OBJECTS FILE. Makes about that many objects, and dumps the heap. */
public final class LargeHeap {
    private static final int OBJECTS_PER_SESSION = 10;
    private static final Map<String, Session> SESSIONS = new HashMap<>();
    private static Link chain;

    enum State { NEW, ACTIVE, IDLE }

    static final class User {
        final long id;

        User(long id) {
            this.id = id;
        }
    }

    /** With its key and its node in the map, a session is ten objects. It shares its user and its state with others. */
    static final class Session {
        final List<Object> attributes = new ArrayList<>(4);
        final byte[] payload;
        final User user;
        final State state;

        Session(Random random, User[] users) {
            payload = new byte[random.nextInt(1300)];
            user = users[random.nextInt(users.length)];
            state = State.values()[random.nextInt(3)];
            attributes.add("locale-" + random.nextInt(100));
            attributes.add(random.nextLong());
        }
    }

    static final class Link {
        final Link next;

        Link(Link next) {
            this.next = next;
        }
    }

    public static void main(String[] args) throws IOException {
        int objects = Integer.parseInt(args[1]);
        if (args[0].equals("chain")) {
            for (int i = 0; i < objects; i++) {
                chain = new Link(chain);
            }
        } else {
            addSessions(objects / OBJECTS_PER_SESSION);
        }
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpHeap(args[2], true);
    }

    private static void addSessions(int count) {
        Random random = new Random(1);
        User[] users = new User[count / 100];
        java.util.Arrays.setAll(users, User::new);
        for (int i = 0; i < count; i++) {
            SESSIONS.put("session-" + random.nextLong(), new Session(random, users));
        }
    }
}
